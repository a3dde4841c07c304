"""Haar-random states, isometries and unitaries."""

import numpy as np


def haar_states(count: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` random states of dimension `d`, one a row."""
    parts = rng.standard_normal((count, 2 * d))
    parts /= np.sqrt(np.vecdot(parts, parts))[:, None]
    return parts.view(complex)


def haar_unitary(d: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random d x d unitary."""
    return haar_isometries(1, d, d, rng)[0]


def haar_isometries(count: int, d: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return the first `width` columns of each of `count` random d x d unitaries."""
    if width == 1:
        return haar_states(count, d, rng)[:, :, None]
    columns, triangle = np.linalg.qr(rng.standard_normal((count, d, 2 * width)).view(complex))
    # LAPACK's choice of signs is not uniform; a positive diagonal makes it so.
    columns *= np.copysign(1, triangle.diagonal(axis1=1, axis2=2).real)[:, None, :]
    return columns
