import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime import fake_provider

from qnfl_qiskit.backends.devices import fake_device, fake_device_names
from qnfl_qiskit.backends.simulated import device_model
from qnfl_qiskit.backends.simulated.noisy_circuit import NoisyCircuit
from qnfl_qiskit.compiling.native import compile_circuits
from qnfl_qiskit.support.errors import InputError
from tests.backends.circuits import compiled, distance, opened, probe, random_rows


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


def probabilities_on_aer(circuit, noise):
    """Aer's exact probabilities under its own noise model, followed by its readout errors."""
    read = sorted(
        (circuit.find_bit(step.clbits[0]).index, circuit.find_bit(step.qubits[0]).index)
        for step in circuit.get_instructions("measure")
    )
    qubits = [qubit for _, qubit in read]
    unmeasured = circuit.remove_final_measurements(inplace=False)
    unmeasured.save_probabilities(qubits)
    result = AerSimulator(method="density_matrix", noise_model=noise).run(unmeasured).result()
    errors = [error for error in noise.to_dict()["errors"] if error["type"] == "roerror"]
    flips = {error["gate_qubits"][0][0]: error["probabilities"] for error in errors}
    confusion = np.ones((1, 1))
    for qubit in qubits:
        confusion = np.kron(flips[qubit], confusion)
    return result.data()["probabilities"] @ confusion


@pytest.mark.parametrize("name", ["fake_manila", "fake_nairobi", "fake_fractional", "fake_essex"])
def test_probabilities_equal_those_of_aer_with_the_whole_noise_model(name):
    device = fake_device(name)
    noise = NoiseModel.from_backend(device)
    rng = np.random.default_rng(list(name.encode()))
    for qubits in (2, 4, 5):
        (circuit,) = compile_circuits([random_measured_circuit(qubits, rng)], device.target)
        rows = rng.uniform(0, 6, (2, circuit.num_parameters))
        ours = NoisyCircuit(circuit, device.target).probabilities(rows)
        expected = [probabilities_on_aer(circuit.assign_parameters(row), noise) for row in rows]
        np.testing.assert_allclose(ours, expected, atol=1e-7)


def test_shots_follow_the_probabilities_and_skip_unused_bits():
    target = fake_device("fake_manila").target
    circuit = QuantumCircuit(5, 4)
    circuit.x(2)
    circuit.sx(0)
    circuit.measure([2, 0], [3, 1])
    noisy = NoisyCircuit(circuit, target)
    (outcomes,) = noisy.sample(np.empty((1, 0)), 20_000, np.random.default_rng(1))
    expected = np.zeros(16)
    expected[[0b0000, 0b0010, 0b1000, 0b1010]] = noisy.probabilities(np.empty((1, 0)))[0]
    assert expected[8:].sum() > 0.85
    assert distance(outcomes, expected) < 0.01


def test_every_snapshot_of_the_client_has_its_name():
    classes = vars(fake_provider).values()
    assert set(fake_device_names()) == {c.backend_name for c in classes if hasattr(c, "dirname")}


def test_a_job_of_too_much_work_is_refused(monkeypatch):
    runner = opened("fake_manila", 1)
    (circuit,) = compiled(runner, probe())
    work = NoisyCircuit(circuit, runner.target).order.work
    monkeypatch.setattr(device_model, "MAX_NOISY_WORK", 10 * work)
    runner.run([(circuit, random_rows(10))], 10)
    with pytest.raises(InputError, match="too large"):
        runner.run([(circuit, random_rows(11))], 10)


def test_a_circuit_that_is_not_compiled_is_refused():
    with pytest.raises(InputError, match="no 'ry'"):
        opened("fake_manila", 1).run([(probe(), random_rows(1))], 10)
