import numpy as np
import pytest
from qiskit.quantum_info import Operator, Pauli, random_unitary
from scipy.linalg import block_diag

import qnfl_qiskit as qnfl
from qnfl_qiskit import theory
from tests.problems import densities, heisenberg_ansatz, problem


def with_blocks(blocks, count, seed):
    """Inputs of random k x k blocks, each m times, in a random basis of 3 qubits."""
    rng, frame, inputs = np.random.default_rng(seed), random_unitary(8, seed=seed).data, []
    for _ in range(count):
        roots = [rng.normal(size=(k, 2 * k)).view(complex) for k, _ in blocks]
        parts = [
            np.kron(a @ a.conj().T, np.eye(m)) for a, (_, m) in zip(roots, blocks, strict=True)
        ]
        matrix = block_diag(*parts, np.zeros((8 - sum(map(len, parts)),) * 2))
        inputs.append(frame @ matrix @ frame.conj().T / matrix.trace())
    return inputs


BLOCKS = [[(8, 1)], [(4, 2)], [(2, 2), (3, 1)], [(1, 3), (1, 1), (2, 2)], [(1, 1)] * 5, [(2, 4)]]


@pytest.mark.parametrize("blocks", BLOCKS)
@pytest.mark.parametrize("digits", [None, 6])
@pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")
def test_hidden_blocks_are_found_and_the_pairs_read_off(blocks, digits):
    inputs = with_blocks(blocks, 3, seed=len(blocks))
    data = qnfl.TrainingSet.from_target(
        qnfl.random_target(3, 1), inputs if digits is None else np.round(inputs, digits)
    )
    report = qnfl.analyze(data)
    found = zip(report.cluster_dimensions, report.multiplicities, strict=True)
    assert sorted(found) == sorted((k * m, m) for k, m in blocks)
    squares = sum(k * k for k, _ in blocks) + (report.known_dimension < 8)
    assert report.expected_risk == pytest.approx(1 - (squares + 8) / 72)
    assert report.bound <= report.expected_risk + 1e-12
    assert (
        data.loss_of(
            data.geometry.outputs_of_basis(data.states()[1]) @ data.geometry.basis.conj().T
        )
        < 1e-8
    )


def test_inputs_whose_mixtures_all_have_repeated_eigenvalues_can_still_be_enough():
    inputs = [(np.eye(4) + Pauli(name).to_matrix()) / 4 for name in ("IX", "IY", "XZ", "YZ")]
    data = qnfl.TrainingSet.from_target(qnfl.random_target(2, 1), inputs)
    assert qnfl.analyze(data).expected_risk == 0
    assert qnfl.train(data, seed=1).risk < 1e-5


@pytest.mark.parametrize("amplitudes", ["random", [2, 2, 1, 1]])
def test_one_mixed_input_lands_on_its_expected_risk(amplitudes):
    sets = [problem(structure="mixed", amplitudes=amplitudes, seed=seed) for seed in range(150)]
    risks, report = [qnfl.train(data, seed=0).risk for data in sets], qnfl.analyze(sets[0])
    assert report.expected_risk == pytest.approx(0.6 if amplitudes == "random" else 0.7)
    assert np.mean(risks) == pytest.approx(report.expected_risk, abs=3 * np.std(risks) / 150**0.5)
    assert np.std(risks) == pytest.approx(report.risk_deviation, rel=0.25)
    assert "One more random input" in report.advice[0]


def test_the_advised_input_does_what_the_advice_says():
    data = problem(3, rank=8, samples=2, structure="mixed", amplitudes="random")
    assert "from 0.7778 to 0." in qnfl.analyze(data[0]).advice[0]
    assert qnfl.train(data, seed=1).risk < 1e-5


def test_nearly_commuting_inputs_are_warned_of():
    (first,), turn = densities(1, 2, 1), Operator(qnfl.random_target(2, 1)).power(1e-3).data
    second = turn @ first @ first @ turn.conj().T
    data = qnfl.TrainingSet.from_target(np.eye(4), [first, second / second.trace()])
    assert any("weak overlap" in warning for warning in qnfl.analyze(data).warnings)
    assert not qnfl.analyze(qnfl.TrainingSet.from_target(np.eye(4), densities(2, 2, 1))).warnings


@pytest.mark.parametrize("options", [{"noise": 1}, {"structure": "mixed"}])
def test_pairs_that_hold_nothing_say_so(options):
    data = problem(**options)
    result = qnfl.train(data, seed=1)
    assert "teach nothing" in qnfl.analyze(data).conclusion
    assert "teach nothing" in result.advice[0]
    assert result.risk > 0.3


def test_the_directions_that_mixed_inputs_fix_against_finite_differences():
    ansatz, angles = qnfl.u3_cnot_ansatz(2, 4), np.random.default_rng(1).uniform(0, 6, 24)
    for amplitudes in ("random", [2, 1, 1, 1]):
        data = problem(structure="mixed", amplitudes=amplitudes)

        def output(x, data=data):
            return data.inputs[0].evolve(ansatz.assign_parameters(x)).data.ravel()

        moves = [output(angles + h) - output(angles - h) for h in 1e-5 * np.eye(24)]
        rank = np.linalg.matrix_rank(np.array(moves).view(float) / 2e-5, 1e-6)
        assert qnfl.analyze(data, ansatz).fixed_directions == rank < 15


def test_a_small_ansatz_needs_only_one_mixed_input():
    report = qnfl.analyze(
        problem(3, 8, structure="mixed", amplitudes="random"), heisenberg_ansatz(3, 1)
    )
    assert (report.fixed_directions, report.ansatz_directions, report.samples_needed) == (2, 2, 1)


def test_multiplicities_must_divide_their_clusters():
    with pytest.raises(qnfl.InputError, match="divisor"):
        theory.expected_risk(8, [3], [2])
