import numpy as np
import pytest
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error, pauli_error
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.support.errors import InputError
from tests.backends.circuits import compiled, distance, opened, probabilities, probe, random_rows


def with_probe(backend, seed=1):
    runner = opened(backend, seed)
    return runner, compiled(runner, probe())[0]


def flipping_aer(**options):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(pauli_error([("IX", 0.5), ("II", 0.5)]), "cx")
    return AerSimulator(noise_model=noise, **options)


@pytest.mark.parametrize(
    ("backend", "is_noisy"),
    [
        (lambda: "aer_shots", False),
        (lambda: "fake_fez", True),
        (FakeManilaV2, True),
        (AerSimulator, False),
        (lambda: AerSimulator.from_backend(FakeManilaV2()), True),
        (lambda: GenericBackendV2(4, seed=1), True),
        (BasicSimulator, False),
    ],
)
def test_outcomes_follow_the_circuit_row_by_row(backend, is_noisy):
    backend = backend()
    runner, circuit = with_probe(backend)
    rows = random_rows(3)
    outcomes = np.vstack(runner.run([(circuit, rows[:2]), (circuit, rows[2:])], 4000))
    assert resolve_backend(backend).is_noisy == is_noisy
    assert (outcomes.shape, outcomes.dtype) == ((3, 4000), np.uint64)
    for row, seen in zip(rows, outcomes, strict=True):
        assert distance(seen, probabilities(row)) < (0.16 if is_noisy else 0.03)
    assert (runner.jobs, runner.shots) == (1, 12_000)
    assert (runner.qpu_seconds > 0) == (runner.device is not None)


@pytest.mark.parametrize("backend", ["aer_shots", "fake_manila"])
def test_shot_noise_is_fresh_in_every_row_and_call_and_repeats_with_the_seed(backend):
    def sequence(seed):
        runner, circuit = with_probe(backend, seed)
        task = (circuit, np.repeat(random_rows(1), 2, axis=0))
        return np.vstack([each for _ in range(2) for each in runner.run([task, task], 2000)])

    first = sequence(1)
    assert len({np.sort(row).tobytes() for row in first}) == 8
    assert np.array_equal(first, sequence(1))
    assert not np.array_equal(first, sequence(2))


@pytest.mark.parametrize("backend", ["aer_shots", "fake_manila"])
def test_a_circuit_without_angles_runs_once_for_each_row(backend):
    runner = opened(backend, 1)
    row = random_rows(1)[0]
    (circuit,) = compiled(runner, probe().assign_parameters(row))
    (outcomes,) = runner.run([(circuit, np.empty((2, 0)))], 1000)
    assert outcomes.shape == (2, 1000)
    assert distance(outcomes[1], probabilities(row)) < 0.16


@pytest.mark.parametrize("method", ["automatic", "statevector"])
def test_the_noise_model_of_an_aer_object_is_applied(method):
    runner, circuit = with_probe(flipping_aer(method=method))
    (outcomes,) = runner.run([(circuit, np.zeros((1, 3)))], 1000)
    assert np.mean(outcomes & 1) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("backend", [lambda: "fake_fez", flipping_aer])
def test_a_noisy_simulation_past_the_limits_is_refused_before_compiling(backend):
    runner = opened(backend(), 1)
    with pytest.raises(InputError, match=r"26 qubits.*too large"):
        compiled(runner, probe(26))


def test_a_device_with_too_few_qubits_is_refused():
    with pytest.raises(InputError, match="need 6 qubits, and fake_manila has 5"):
        compiled(opened("fake_manila", 1), probe(6))


@pytest.mark.parametrize(
    ("rows", "shots", "message"),
    [
        (np.zeros((1, 2)), 10, "rows of 3 angles"),
        ([[0, np.nan, 0]], 10, "NaN"),
        (np.zeros((1, 3)), 0, "shots must be at least 1"),
        (np.zeros((1, 3)), 10**13, "memory"),
    ],
)
def test_bad_requests_are_refused(rows, shots, message):
    runner, circuit = with_probe("aer_shots")
    with pytest.raises(InputError, match=message):
        runner.run([(circuit, rows)], shots)
    assert runner.jobs == 0


def test_simulators_of_one_name_are_the_same_work_only_with_the_same_noise():
    def depolarizing(chance):
        noise = NoiseModel()
        noise.add_all_qubit_quantum_error(depolarizing_error(chance, 2), ["cx"])
        return AerSimulator(noise_model=noise)

    def identities():
        simulators = [AerSimulator(), depolarizing(0.01), depolarizing(0.4)]
        simulators += [GenericBackendV2(3, seed=1), GenericBackendV2(3, seed=2)]
        simulators += [AerSimulator.from_backend(each) for each in simulators[-2:]]
        return [str(resolve_backend(each).identity) for each in simulators]

    assert identities() == identities()
    assert len(set(identities())) == 7


def test_running_a_simulator_leaves_its_identity_as_it_was():
    simulator = GenericBackendV2(3, seed=1)
    before = resolve_backend(simulator).identity
    runner, circuit = with_probe(simulator)
    runner.run([(circuit, random_rows(1))], 10)
    assert resolve_backend(simulator).identity == before
