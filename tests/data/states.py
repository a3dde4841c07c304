"""Slow and plain ways to build and examine states, as independent truth."""

import numpy as np
from scipy.sparse.csgraph import connected_components


def gaussian(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def normalised(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def state_on(support, reference_dimension, rng):
    """Return a random state whose support is the span of these columns."""
    return normalised((support @ gaussian(rng, support.shape[1], reference_dimension)).T.ravel())


def rank_of(matrix):
    return int(np.linalg.matrix_rank(matrix, tol=1e-10))


def overlap_norms(matrices):
    return np.array([[np.linalg.norm(a.conj().T @ b) for b in matrices] for a in matrices])


def cluster_dimensions(matrices):
    count, labels = connected_components(overlap_norms(matrices) > 1e-10)
    return sorted(rank_of(np.hstack(list(matrices[labels == c]))) for c in range(count))
