import os

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import CXGate, UnitaryGate
from qiskit.providers import QubitProperties
from qiskit.quantum_info import pauli_basis
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime import fake_provider

from qnfl_qiskit.backends.devices import fake_device, fake_device_names
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.simulated import device_model
from qnfl_qiskit.backends.simulated.noise import GateNoise
from qnfl_qiskit.backends.simulated.noisy_circuit import NoisyCircuit
from qnfl_qiskit.backends.simulated.snapshot import Snapshot
from qnfl_qiskit.compiling.native import compile_circuits
from qnfl_qiskit.support.errors import InputError
from tests.backends.circuits import compiled, distance, opened, probe, random_rows
from tests.oracle import probabilities_on_aer


def random_measured_circuit(qubits, rng):
    """Random gates, with one qubit left unmeasured and the others read in a random order."""
    angles = ParameterVector("a", 8)
    circuit = QuantumCircuit(qubits)
    for angle in angles:
        control, target = rng.choice(qubits, 2, replace=False).tolist()
        circuit.u(angle, *rng.uniform(0, 6, 2), control)
        circuit.u(*rng.uniform(0, 6, 3), target)
        circuit.cx(control, target)
    circuit.add_register(ClassicalRegister(qubits - 1, "meas"))
    circuit.measure(rng.permutation(qubits)[1:].tolist(), range(qubits - 1))
    return circuit


@pytest.mark.parametrize("name", ["fake_manila", "fake_nairobi", "fake_fractional", "fake_essex"])
def test_probabilities_equal_those_of_aer_with_the_whole_noise_model(name):
    device = fake_device(name)
    noise = NoiseModel.from_backend(device)
    rng = np.random.default_rng(list(name.encode()))
    for qubits in (2, 4, 5):
        (circuit,) = compile_circuits([random_measured_circuit(qubits, rng)], device.target)
        rows = rng.uniform(0, 6, (2, circuit.num_parameters))
        ours = NoisyCircuit(circuit, GateNoise(device.target)).probabilities(rows)
        expected = [probabilities_on_aer(circuit.assign_parameters(row), noise) for row in rows]
        np.testing.assert_allclose(ours, expected, atol=1e-7)


def test_shots_follow_the_probabilities_and_skip_unused_bits():
    target = fake_device("fake_manila").target
    circuit = QuantumCircuit(5, 4)
    circuit.x(2)
    circuit.sx(0)
    circuit.measure([2, 0], [3, 1])
    noisy = NoisyCircuit(circuit, GateNoise(target))
    (outcomes,) = noisy.sample(np.empty((1, 0)), 20_000, np.random.default_rng(1))
    expected = np.zeros(16)
    expected[[0b0000, 0b0010, 0b1000, 0b1010]] = noisy.probabilities(np.empty((1, 0)))[0]
    assert expected[8:].sum() > 0.85
    assert distance(outcomes, expected) < 0.01


def test_every_snapshot_of_the_client_has_its_name():
    classes = vars(fake_provider).values()
    assert set(fake_device_names()) == {c.backend_name for c in classes if hasattr(c, "dirname")}


def figures_of(target):
    gates = {
        name: [(qubits, known and (known.error, known.duration)) for qubits, known in own.items()]
        for name, own in target.items()
        if None not in own and (name not in ("delay", "reset") or any(own.values()))
    }
    return gates, [(each.t1, each.t2, each.frequency) for each in target.qubit_properties]


# One of each form that the files take. QNFL_ALL_SNAPSHOTS checks the rest, after an upgrade.
FORMS = "armonk", "essex", "manila", "nairobi", "fractional", "cambridge", "cairo", "kingston"


@pytest.mark.parametrize(
    "name",
    fake_device_names() if os.environ.get("QNFL_ALL_SNAPSHOTS") else [f"fake_{n}" for n in FORMS],
)
def test_a_snapshot_is_read_as_the_client_reads_it(name):
    ours, clients = Snapshot.of(name), Snapshot.of(fake_device(name))
    assert (ours.name, ours.repetition_delay) == (clients.name, clients.repetition_delay)
    assert figures_of(ours.target) == figures_of(clients.target)


def test_a_job_of_too_much_work_is_refused(monkeypatch):
    runner = opened("fake_manila", 1)
    (circuit,) = compiled(runner, probe())
    work = NoisyCircuit(circuit, GateNoise(runner.target)).order.work
    monkeypatch.setattr(device_model, "MAX_NOISY_WORK", 10 * work)
    runner.run([(circuit, random_rows(10))], 10)
    with pytest.raises(InputError, match="too large"):
        runner.run([(circuit, random_rows(11))], 10)


def test_a_circuit_that_is_not_compiled_is_refused():
    with pytest.raises(InputError, match="no 'ry'"):
        opened("fake_manila", 1).run([(probe(), random_rows(1))], 10)


def test_a_model_reports_its_name_and_the_time_by_ibms_rule():
    runner = opened("fake_manila", 1)
    (circuit,) = compiled(runner, probe())
    for rows in (2, 3):
        runner.run([(circuit, random_rows(rows))], 1000)
    expected = 2 * 2 + 5000 * (250e-6 + circuit.estimate_duration(runner.target))
    assert (runner.device, runner.qpu_seconds) == ("fake_manila", pytest.approx(expected))


def test_twirled_gates_equal_the_mean_of_aer_over_all_pauli_twirls():
    device = fake_provider.FakeManilaV2()
    # Relaxation is what twirling changes.
    device.target.qubit_properties = [QubitProperties(3e-6 + q * 1e-6, 2e-6) for q in range(5)]
    noise = NoiseModel.from_backend(device)

    def with_twirl(before):
        circuit = QuantumCircuit(5, 2)
        circuit.sx([0, 1])
        circuit.rz(0.7, 1)
        circuit.sx(1)
        if before:
            circuit.append(UnitaryGate(before), [0, 1])
        circuit.cx(0, 1)
        if before:
            circuit.append(UnitaryGate(before.evolve(CXGate(), frame="s")), [0, 1])
        circuit.sx(0)
        circuit.measure([0, 1], [0, 1])
        return circuit

    mean = np.mean([probabilities_on_aer(with_twirl(each), noise) for each in pauli_basis(2)], 0)
    plain, twirled = (
        NoisyCircuit(with_twirl(None), GateNoise(device.target, twirl)).probabilities(
            np.empty((1, 0))
        )[0]
        for twirl in (False, True)
    )
    np.testing.assert_allclose(twirled, mean, atol=1e-7)
    assert np.abs(plain - mean).max() > 0.01


def test_an_entry_twirls_its_model_and_rounds_the_shots_as_ibm_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = "{type: fake, device: fake_manila, twirl_%s: true}"
    (tmp_path / "backends.yaml").write_text(f"a: {entry % 'gates'}\nb: {entry % 'measurements'}")
    outcomes = {}
    for name, shots in {"a": 99_991, "b": 99_991, "fake_manila": 99_990}.items():
        runner = opened(name, 1)
        (outcomes[name],) = runner.run([(*compiled(runner, probe()), random_rows(1))], shots)
        assert runner.shots == 99_990
    assert np.array_equal(outcomes["b"], outcomes["fake_manila"])
    assert not np.array_equal(outcomes["a"], outcomes["fake_manila"])
    assert resolve_backend("a").identity.settings["backend"]["twirl_gates"]
