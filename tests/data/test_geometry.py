import tracemalloc

import numpy as np
import pytest
from qiskit.quantum_info import random_unitary
from scipy.sparse.csgraph import minimum_spanning_tree

from qnfl_qiskit import TrainingSet, random_target, random_training_set
from tests.data.states import (
    cluster_dimensions,
    gaussian,
    normalised,
    overlap_norms,
    rank_of,
    state_on,
)


def clustered_set(seed):
    """Samples of mixed ranks in a few orthogonal subspaces, shuffled, with any reference."""
    rng = np.random.default_rng(seed)
    d, m = 2 ** int(rng.integers(1, 7)), 2 ** int(rng.integers(0, 8))
    subspaces = np.array_split(random_unitary(d, seed=rng).data, rng.integers(1, 3), axis=1)
    states = []
    for subspace in subspaces:
        highest = rng.integers(1, subspace.shape[1] + 1)
        for _ in range(rng.integers(1, 14)):
            support = subspace @ gaussian(rng, subspace.shape[1], rng.integers(1, highest + 1))
            states.append(state_on(support, m, rng))
    return TrainingSet.from_target(random_unitary(d, seed=rng), rng.permutation(states))


def with_random_phases(data, seed=0):
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random((len(data), 1)))
    return TrainingSet(data.inputs, phases * np.array(data.outputs), data.system_qubits)


def assert_images_follow(data, target, atol):
    geometry, ends = data.geometry, np.cumsum(data.geometry.cluster_dimensions)[:-1]
    wanted = np.split(target @ geometry.basis, ends, axis=1)
    for found, true in zip(np.split(data.known_outputs, ends, axis=1), wanted, strict=True):
        assert np.allclose(found, true * np.sign(np.vdot(true, found)), atol=atol)


@pytest.mark.parametrize("seed", range(40))
def test_geometry_agrees_with_plain_linear_algebra(seed):
    data = clustered_set(seed)
    matrices, geometry = data.input_matrices, data.geometry
    side_by_side, k = np.hstack(list(matrices)), geometry.known_dimension
    assert list(geometry.ranks) == [rank_of(matrix) for matrix in matrices]
    assert sorted(geometry.cluster_dimensions) == cluster_dimensions(matrices)
    assert np.allclose(geometry.basis.conj().T @ geometry.basis, np.eye(k), atol=1e-11)
    assert np.allclose(geometry.basis @ (geometry.basis.conj().T @ side_by_side), side_by_side)
    values = np.linalg.svdvals(side_by_side)
    assert geometry.condition_number == pytest.approx((values[0] / values[k - 1]) ** 2, rel=1e-6)
    assert_images_follow(with_random_phases(data), data.target, 1e-9)


@pytest.mark.parametrize(("samples", "rank"), [(1, 64), (3, 64), (32, 2), (6, 20), (64, 1)])
def test_the_papers_sizes_keep_every_rank(samples, rank):
    data = random_training_set(random_target(6, 1), samples, rank, "varying-rank", seed=2)
    assert list(data.geometry.ranks) == [rank_of(matrix) for matrix in data.input_matrices]
    assert data.geometry.cluster_dimensions == (64,)
    assert_images_follow(with_random_phases(data), data.target, 1e-9)


@pytest.mark.parametrize("structure", ["random", "dependent"])
def test_a_tiny_amplitude_of_exact_data_counts(structure):
    data = random_training_set(random_target(5, 1), 20, 3, structure, [1, 0.5, 1e-9], seed=1)
    assert set(data.geometry.ranks) == {3}


def test_weakest_link_is_that_of_the_maximum_spanning_tree():
    data = random_training_set(random_target(4, 1), 12, 2, "varying-rank", seed=3)
    overlaps = overlap_norms(data.input_matrices)
    sizes = np.sqrt(overlaps.diagonal())
    tree = minimum_spanning_tree(-np.triu(overlaps / np.outer(sizes, sizes), 1))
    assert data.geometry.weakest_link == pytest.approx(-tree.data.max())


@pytest.mark.parametrize("copies", [1, 200])
def test_one_weak_bridge_among_many_samples_is_found(copies):
    rng = np.random.default_rng(1)
    axes = random_unitary(8, seed=1).data
    bridge = normalised(axes[0] + 1e-3 * axes[1])
    inputs = rng.permutation(np.vstack([axes[:3].repeat(copies, axis=0), bridge]))
    data = TrainingSet.from_target(random_target(3, 2), inputs)
    assert sorted(data.geometry.cluster_dimensions) == [1, 2]
    assert data.geometry.weakest_link == pytest.approx(1e-3, rel=1e-3)
    assert_images_follow(with_random_phases(data), data.target, 1e-9)


def test_images_ignore_the_target_outside_the_known_subspace():
    data = random_training_set(random_target(3, 1), 2, 2, seed=1)
    inside = data.geometry.basis @ data.geometry.basis.conj().T
    other = TrainingSet.from_target(data.target @ (inside + 1j * (np.eye(8) - inside)), data.inputs)
    assert np.allclose(other.known_outputs, data.known_outputs, atol=1e-12)


def test_noise_in_ill_conditioned_pairs_is_not_blown_up():
    exact = random_training_set(random_target(4, 1), 8, 2, amplitudes=[1, 1e-3], seed=1)
    noise = 1e-5 * gaussian(np.random.default_rng(1), 8, 32)
    data = TrainingSet(exact.inputs, normalised(np.array(exact.outputs) + noise), 4)
    assert data.geometry.condition_number > 1e7
    assert data.loss_of(data.known_outputs @ data.geometry.basis.conj().T) < 32 * 4e-10


def test_a_direction_that_is_faint_in_two_clusters_is_counted_once():
    first, second = np.zeros((2, 2, 4))
    first[0, 0], first[1, 2], second[0, 1], second[1, 2] = 1, 0.01, 1, 0.02
    inputs = normalised(np.array([first.ravel(), second.ravel()]))
    data = TrainingSet.from_target(random_target(2, 1), inputs, precision=1e-4)
    assert (data.geometry.ranks, data.geometry.cluster_dimensions) == ((2, 2), (1, 2))
    assert_images_follow(data, data.target, 1e-9)


@pytest.mark.parametrize("is_clustered", [False, True])
def test_thousands_of_samples_need_no_table_of_all_pairs(is_clustered):
    rng = np.random.default_rng(1)
    inputs = np.eye(8)[rng.integers(8, size=6000)] if is_clustered else gaussian(rng, 6000, 8)
    data = with_random_phases(TrainingSet.from_target(random_target(3, 1), normalised(inputs)))
    tracemalloc.start()
    dimensions = data.geometry.cluster_dimensions
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dimensions == ((1,) * 8 if is_clustered else (8,))
    assert peak < 20e6
    assert_images_follow(data, random_target(3, 1), 1e-10)
