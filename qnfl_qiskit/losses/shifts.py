"""The parameter-shift rule, which is exact for the angles of `u` gates."""

import numpy as np


def shift_rows(angles: np.ndarray) -> np.ndarray:
    """Return 2m rows: each of the m angles raised by pi/2 in turn, then each lowered."""
    shifts = np.pi / 2 * np.eye(len(angles))
    return angles + np.vstack([shifts, -shifts])


def shift_gradient(values: np.ndarray) -> np.ndarray:
    """Return the gradient, from a loss's values at `shift_rows`."""
    raised, lowered = np.reshape(values, (2, -1))
    return (raised - lowered) / 2
