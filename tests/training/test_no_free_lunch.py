"""Training learns what the pairs fix, and nothing else."""

import numpy as np
import pytest
from qiskit.quantum_info import random_unitary
from scipy.linalg import block_diag, null_space

import qnfl_qiskit as qnfl


def state(matrix):
    """A state from its matrix, system index by reference index."""
    return (matrix / np.linalg.norm(matrix)).T.ravel()


def spanning(columns, rng, references=4):
    """A random state whose support is the span of the columns."""
    shape = (columns.shape[1], references)
    return state(columns @ (rng.normal(size=shape) + 1j * rng.normal(size=shape)))


def two_clusters(basis, rng):
    return [basis[:, 0], state(basis[:, :2] @ rng.uniform(0.3, 1, (2, 1))), basis[:, 2]]


def orthogonal_supports(basis, rng):
    return [spanning(basis[:, :2], rng), spanning(basis[:, 2:], rng)]


def one_support(basis, rng):
    return [spanning(basis[:, :2], rng), spanning(basis[:, :2], rng)]


def orthogonal_through_reference(basis, rng):
    return [np.kron(np.eye(4)[j], spanning(basis, rng, 1)) for j in range(3)]


def assert_mean_risk(results, expected):
    risks = np.array([result.risk for result in results])
    assert all(result.converged for result in results)
    assert abs(risks.mean() - expected) < 4 * risks.std() / np.sqrt(len(risks)) + 1e-5


@pytest.mark.parametrize(
    ("make_inputs", "expected"),
    [
        (two_clusters, 0.50),
        (orthogonal_supports, 0.40),
        (one_support, 0.55),
        (orthogonal_through_reference, 0.30),
    ],
)
def test_mean_risk_of_hand_made_sets(make_inputs, expected):
    rng, results = np.random.default_rng(7), []
    for _ in range(200):
        target, basis = (random_unitary(4, seed=rng).data for _ in range(2))
        data = qnfl.TrainingSet.from_target(target, make_inputs(basis, rng))
        results.append(qnfl.train(data, seed=rng))
    assert [result.expected_risk for result in results] == pytest.approx([expected] * 200)
    assert_mean_risk(results, expected)


@pytest.mark.parametrize("structure", ["random", "varying-rank", "orthogonal", "dependent"])
@pytest.mark.parametrize(("qubits", "rank", "samples"), [(2, 1, 3), (2, 2, 2), (3, 2, 3)])
def test_mean_risk_of_each_structure(structure, qubits, rank, samples):
    results = []
    for seed in range(100):
        target = qnfl.random_target(qubits, seed)
        data = qnfl.random_training_set(target, samples, rank, structure, seed=seed)
        results.append(qnfl.train(data, seed=seed))
    assert_mean_risk(results, np.mean([result.expected_risk for result in results]))
    assert all(result.bound <= result.expected_risk + 1e-12 for result in results)


@pytest.mark.parametrize("optimizer", ["conditioned", "lbfgs"])
@pytest.mark.parametrize("structure", ["random", "orthogonal"])
def test_trained_unitary_ignores_output_phases_and_the_unknown_subspace(optimizer, structure):
    rng = np.random.default_rng(4)
    target = random_unitary(8, seed=rng).data
    data = qnfl.random_training_set(target, 2, 2, structure, "equal", seed=rng)
    rephased = qnfl.TrainingSet(
        data.inputs, [np.exp(1j * rng.uniform(0, 6)) * s.data for s in data.outputs], 3
    )
    unknown = null_space(np.hstack(data.input_matrices).conj().T)
    frame = np.hstack([null_space(unknown.conj().T), unknown])
    twist = frame @ block_diag(np.eye(4), random_unitary(4, seed=rng).data) @ frame.conj().T
    other_target = qnfl.TrainingSet.from_target(target @ twist, data.inputs)

    first, *others = (
        qnfl.train(pairs, seed=1, optimizer=optimizer).unitary
        for pairs in (data, rephased, other_target)
    )
    assert qnfl.risk(target, target @ twist) > 0.3
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-8)


def test_conditioned_learns_through_weak_links_where_lbfgs_does_not():
    basis = random_unitary(4, seed=1).data
    inputs = [basis[:, 0], *(state(basis[:, [j]] + 1e-4 * basis[:, [j - 1]]) for j in (1, 2, 3))]
    data = qnfl.TrainingSet.from_target(random_unitary(4, seed=2), inputs)
    plain = qnfl.train(data, optimizer="lbfgs", seed=1)
    assert qnfl.train(data, seed=1).risk < 1e-5
    assert plain.converged
    assert plain.risk > 0.05
    assert plain.remarks == plain.report.warnings != []
