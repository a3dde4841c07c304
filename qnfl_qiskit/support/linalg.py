"""Small pieces of linear algebra."""

from collections.abc import Sequence

import numpy as np


def nearest_isometry(matrix: np.ndarray) -> np.ndarray:
    """Return the polar factor: the closest matrix with orthonormal columns (rows, if wide)."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def polar_gradient(factors: Sequence[np.ndarray], cotangent: np.ndarray) -> np.ndarray:
    """Turn a gradient in the polar factor into one in the matrix whose thin SVD is `factors`."""
    left, values, right = factors
    # In the singular bases: a turn within the isometry's image, and a move out of it.
    turned = cotangent @ adjoint(right)
    inside = adjoint(left) @ turned
    row = values[..., None, :]
    twist = (inside - adjoint(inside)) / (values[..., None] + row)
    return (left @ (twist - inside / row) + turned / row) @ right


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().mT
