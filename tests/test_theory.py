import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, average_gate_fidelity, random_unitary

from qnfl_qiskit import InputError, theory


@pytest.mark.parametrize("d", [2, 8])
def test_risk_is_one_minus_qiskits_average_gate_fidelity(d):
    u, v = random_unitary(d, seed=1), random_unitary(d, seed=2)
    assert theory.risk(u, v.data) == pytest.approx(1 - average_gate_fidelity(v, u), abs=1e-12)
    assert theory.risk(u.data, 1j * u.data) == pytest.approx(0, abs=1e-14)


def test_risk_takes_a_circuit_in_qiskits_qubit_order():
    circuit = QuantumCircuit(2)
    circuit.cx(0, 1)
    assert theory.risk(circuit, np.eye(4)[[0, 3, 2, 1]]) == 0
    assert theory.risk(circuit, Operator(circuit.reverse_bits())) == pytest.approx(0.75)


def test_risks_of_the_papers_appendix_c():
    hadamard, found = np.array([[[1, 1], [1, -1]], [[1, -1], [1, 1]]]) / np.sqrt(2)
    assert theory.risk(hadamard, found) == pytest.approx(2 / 3)
    assert theory.risk(np.diag([1, -1, -1, 1]), np.diag([1, 1, -1, 1])) == pytest.approx(0.6)


@pytest.mark.parametrize("clusters", [[2, 1], [2, 2], [2], [1], [4], [1, 1, 1, 1]])
def test_expected_risk_is_the_mean_over_what_perfect_training_leaves_free(clusters):
    rng, known, risks = np.random.default_rng(3), sum(clusters), []
    for _ in range(600):
        error = np.zeros((4, 4), complex)
        phases = np.exp(2j * np.pi * rng.random(len(clusters)))
        error[:known, :known] = np.diag(phases.repeat(clusters))
        if known < 4:
            error[known:, known:] = random_unitary(4 - known, seed=rng).data
        risks.append(theory.risk(np.eye(4), error))
    margin = 4 * np.std(risks) / np.sqrt(len(risks)) + 1e-12
    assert theory.expected_risk(4, clusters) == pytest.approx(np.mean(risks), abs=margin)
    assert theory.risk_deviation(4, clusters) == pytest.approx(np.std(risks), rel=0.12, abs=1e-12)


def test_bounds_have_the_papers_values():
    assert theory.general_bound(4, [1, 1, 1]) == pytest.approx(0.30)
    assert theory.general_bound(4, [2, 2]) == 0
    assert theory.orthogonal_bound(4, [2, 2]) == pytest.approx(0.35)
    assert theory.dependent_bound(4, [1, 2, 2]) == pytest.approx(0.55)
    assert theory.classical_bound(4, 1) == pytest.approx(0.75 * 0.75)
    assert theory.classical_bound(4, 9) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.risk(np.eye(2), np.eye(4)), "same qubits"),
        (lambda: theory.risk(np.eye(2), np.ones((2, 2))), "unitary is not unitary"),
        (lambda: theory.expected_risk(4, [3, 2]), "more than d"),
        (lambda: theory.general_bound(4, [5]), "at most 4"),
        (lambda: theory.general_bound(4, 2), "list"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
