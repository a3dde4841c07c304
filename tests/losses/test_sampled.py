import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from tests.oracle import qiskit_loss
from tests.problems import problem

ANSATZ = qnfl.u3_cnot_ansatz(2, 2, "line")
ANGLES = np.random.default_rng(0).uniform(0, 6, ANSATZ.num_parameters)


def tied_ansatz():
    a, b, c = ParameterVector("p", 3)
    circuit = QuantumCircuit(2)
    circuit.ry(a, 0)
    circuit.crx(b, 0, 1)
    circuit.rx(2 * a + c, 1)
    return circuit


def near(ansatz, angles):
    """Pairs of mixed ranks that the ansatz half fits, so that the loss has a slope."""
    target = ansatz.assign_parameters(angles + 0.4)
    return qnfl.random_training_set(target, samples=3, rank=2, structure="varying-rank", seed=3)


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
def test_an_estimate_is_the_loss_within_its_error_bar(overlap):
    data = near(ANSATZ, ANGLES)
    loss = qnfl.FidelityLoss(data, ANSATZ, "aer_shots", overlap=overlap, seed=1)
    estimate = loss.estimate(ANGLES)
    assert 0.001 < estimate.stderr < 0.01
    exact = qiskit_loss(data, ANSATZ.assign_parameters(ANGLES))
    assert estimate.value == pytest.approx(exact, abs=4 * estimate.stderr)
    assert (loss.shots, loss.jobs) == (3 * 4096, 1)


@pytest.mark.parametrize("backend", ["aer_shots", "fake_fez"])
def test_each_call_has_fresh_noise_and_the_seed_repeats_them_all(backend):
    def values(seed):
        loss = qnfl.FidelityLoss(problem(rank=2), ANSATZ, backend, shots=2000, seed=seed)
        return [loss(ANGLES) for _ in range(3)]

    assert len(set(values(1))) == 3
    assert values(1) == values(1) != values(2)


@pytest.mark.parametrize("ansatz", [ANSATZ, tied_ansatz()], ids=["independent", "tied"])
def test_the_gradient_is_one_job_and_agrees_with_finite_differences(ansatz):
    angles = ANGLES[: ansatz.num_parameters]
    data = near(ansatz, angles)
    loss = qnfl.FidelityLoss(data, ansatz, "aer_shots", overlap="compute-uncompute", seed=1)

    value, gradient = loss.value_and_gradient(angles)

    def exact(x):
        return qiskit_loss(data, ansatz.assign_parameters(x))

    steps = 1e-5 * np.eye(len(angles))
    expected = np.array([exact(angles + step) - exact(angles - step) for step in steps]) / 2e-5
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(gradient, expected, atol=0.025)
    assert value == pytest.approx(exact(angles), abs=0.02)
    assert loss.jobs == 1


@pytest.mark.parametrize("backend", ["aer_shots", "fake_fez"])
def test_circuits_keep_the_users_parameters(backend):
    ansatz = tied_ansatz()
    circuits = qnfl.FidelityLoss(problem(rank=2, samples=2), ansatz, backend).circuits
    assert [set(circuit.parameters) for circuit in circuits] == [set(ansatz.parameters)] * 2


def test_a_noisy_simulation_past_the_machine_is_refused_before_anything_is_built():
    with pytest.raises(ValueError, match="fake_fez"):
        qnfl.FidelityLoss(problem(qubits=7, rank=128), backend="fake_fez", overlap="ancilla-swap")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": 0}, "shots must be at least 1"),
        ({"shots": 10.5}, "whole number"),
        ({"overlap": "swap"}, "Unknown overlap"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        qnfl.FidelityLoss(problem(), ANSATZ, "aer_shots", **options)


def test_an_exact_backend_says_that_it_takes_no_shots():
    with pytest.warns(qnfl.Notice, match="ignores shots"):
        loss = qnfl.FidelityLoss(problem(), ANSATZ, shots=100)
    assert loss.estimate(ANGLES).stderr == 0
