import numpy as np
import pytest
from qiskit.quantum_info import Operator, entropy, partial_trace, random_unitary

from qnfl_qiskit import InputError, analyze, random_target, random_training_set
from qnfl_qiskit.data.generators import STRUCTURES, check_design, drawn_target
from qnfl_qiskit.data.haar import haar_isometries
from tests.data.states import overlap_norms, rank_of

TARGET = random_unitary(8, seed=5)


@pytest.mark.parametrize(("d", "count"), [(2, 20_000), (5, 10_000), (20, 1_500)])
def test_unitaries_have_the_moments_of_the_haar_measure(d, count):
    unitaries = haar_isometries(count, d, d, np.random.default_rng(1))
    assert np.abs(unitaries.conj().mT @ unitaries - np.eye(d)).max() < 1e-13
    traces = np.trace(unitaries, axis1=1, axis2=2)
    square_traces = np.trace(unitaries @ unitaries, axis1=1, axis2=2)
    for values, mean in [
        (traces, 0),
        (abs(traces) ** 2, 1),
        (abs(traces) ** 4, 2),
        (abs(square_traces) ** 2, 2),
        (np.linalg.det(unitaries), 0),
        (abs(unitaries[:, 0, -1]) ** 4, 2 / (d * (d + 1))),
    ]:
        assert abs(values.mean() - mean) < 4 * values.std() / np.sqrt(count)


@pytest.mark.parametrize(
    ("structure", "reference_qubits"),
    [("random", 2), ("varying-rank", 3), ("orthogonal", 2), ("dependent", 3)],
)
def test_outputs_are_the_target_on_the_system_qubits(structure, reference_qubits):
    data = random_training_set(TARGET, 2, 3, structure, seed=1)
    assert (len(data), data.system_qubits, data.reference_qubits) == (2, 3, reference_qubits)
    for given, made in zip(data.inputs, data.outputs, strict=True):
        assert given.is_valid(atol=1e-13)
        assert np.allclose(given.evolve(Operator(TARGET), [0, 1, 2]).data, made.data, atol=1e-13)


@pytest.mark.parametrize(("rank", "seen"), [(1, {1}), (3, {1, 2, 3, 4, 5}), (7, {6, 7, 8})])
def test_varying_ranks_cover_their_range_and_keep_the_mean(rank, seen):
    data = random_training_set(TARGET, 41, rank, "varying-rank", seed=2)
    ranks = [rank_of(matrix) for matrix in data.input_matrices]
    assert (set(ranks), sum(ranks)) == (seen, 41 * rank)


def test_orthogonal_inputs_have_orthogonal_supports():
    matrices = random_training_set(TARGET, 4, 2, "orthogonal", seed=3).input_matrices
    assert np.triu(overlap_norms(matrices), 1).max() < 1e-14
    assert [rank_of(matrix) for matrix in matrices] == [2] * 4


@pytest.mark.parametrize("rank", [1, 3, 4])
def test_dependent_inputs_share_one_support_and_are_opr(rank):
    data = random_training_set(TARGET, 5, rank, "dependent", seed=4)
    assert {rank_of(matrix) for matrix in data.input_matrices} == {rank}
    assert rank_of(np.hstack(list(data.input_matrices))) == rank
    assert analyze(data).is_opr


@pytest.mark.parametrize("structure", ["random", "orthogonal", "dependent"])
@pytest.mark.parametrize(("given", "wanted"), [("equal", [0.5**0.5] * 2), ([3, 4], [0.8, 0.6])])
def test_amplitudes_are_the_schmidt_coefficients(structure, given, wanted):
    matrices = random_training_set(TARGET, 3, 2, structure, given, seed=5).input_matrices
    assert np.allclose(np.linalg.svdvals(matrices)[:, :2], wanted)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_seed_alone_fixes_the_inputs(structure):
    def inputs(target, seed):
        return random_training_set(
            target, 2, 1 + (structure != "product"), structure, seed=seed
        ).input_matrices

    assert np.array_equal(inputs(TARGET, 1), inputs(np.eye(8), 1))
    assert not np.allclose(inputs(TARGET, 1), inputs(TARGET, 2))


def test_target_and_data_of_one_seed_share_nothing():
    target = random_target(3, seed=1)
    inputs = random_training_set(target, 8, 1, "orthogonal", seed=1).input_matrices[:, :, 0]
    assert np.abs(inputs.conj() @ target).max() < 0.95


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rank": 9}, "above the dimension 8"),
        ({"rank": 0}, "rank must be at least 1"),
        ({"samples": 2.5}, "whole number"),
        ({"samples": 10**9}, "at most 1,000,000"),
        ({"qubits": 13}, "at most 12"),
        ({"qubits": 12, "samples": 10**5, "structure": "dependent"}, "GB of memory"),
        ({"structure": "ortogonal"}, "Did you mean 'orthogonal'"),
        ({"structure": "orthogonal", "samples": 5}, "at most 4 samples"),
        ({"amplitudes": "same"}, "Unknown amplitudes"),
        ({"amplitudes": 0.5}, "or numbers such as"),
        ({"amplitudes": [1, 2, 3]}, "rank is 2"),
        ({"amplitudes": [1, float("nan")]}, "positive and finite"),
        ({"amplitudes": [1, 0]}, "lower the rank"),
        ({"amplitudes": [1, 2], "structure": "varying-rank"}, "fix the rank"),
    ],
)
def test_impossible_designs_are_refused(changes, message):
    design = {"qubits": 3, "samples": 2, "rank": 2, "structure": "random", "amplitudes": "random"}
    with pytest.raises(InputError, match=message):
        check_design(**design | changes)


def test_product_inputs_leave_every_qubit_pure_and_random():
    data = random_training_set(random_target(3, 0), 200, structure="product", seed=1)
    for others in ([0, 1], [0, 2], [1, 2]):
        qubits = [partial_trace(state, others) for state in data.inputs]
        assert np.allclose([each.purity() for each in qubits], 1)
        assert np.allclose(np.mean([each.data for each in qubits], axis=0), np.eye(2) / 2, atol=0.1)
    with pytest.raises(InputError, match="rank"):
        random_training_set(data.target, 1, 2, "product")


@pytest.mark.parametrize(("rank", "bits"), [(8, 0), (8, 0.01), (8, 1.3), (3, 1.5), (8, 3)])
def test_inputs_have_the_entropy_asked_for(rank, bits):
    data = random_training_set(random_target(3, 0), 3, rank, entropy=bits, seed=1)
    for state in data.inputs:
        system = partial_trace(state, range(3, state.num_qubits))
        assert entropy(system) == pytest.approx(bits, abs=1e-8)
    with pytest.raises(InputError, match="entropy"):
        random_training_set(data.target, 1, rank, entropy=3.1)


def test_a_large_drawn_target_is_the_same_unitary_and_is_multiplied_out_only_on_demand():
    drawn, matrix = drawn_target(10, seed=4), random_target(10, seed=4)
    lazy, dense = (random_training_set(each, 3, 2, seed=1) for each in (drawn, matrix))
    np.testing.assert_allclose(lazy.output_matrices, dense.output_matrices, atol=1e-13)
    assert lazy.fingerprint == dense.fingerprint
    assert "matrix" not in vars(drawn)
    assert lazy.loss_of_target() < 1e-12
    np.testing.assert_array_equal(drawn, matrix)
