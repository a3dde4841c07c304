"""Descent over matrices with orthonormal columns, each the polar factor of a free one."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.support.linalg import nearest_isometry, polar_gradient

MatrixLoss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Returns the value at W, and its gradient as d/dRe W + i d/dIm W."""

_STEPS = 1000
_SAME_MINIMUM = 1e-7


class Minimum(NamedTuple):
    isometry: np.ndarray
    value: float


def at_polar_factor(loss: MatrixLoss, matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the loss there, and its gradient in the matrix's real and imaginary parts."""
    factors = np.linalg.svd(matrix, full_matrices=False)
    value, cotangent = loss(factors.U @ factors.Vh)
    return value, polar_gradient(factors, cotangent).ravel().view(float)


def descend(
    loss: MatrixLoss, start: np.ndarray, goal: float = -np.inf, steps: int = _STEPS
) -> Minimum:
    """Go from the isometry nearest to `start` to a minimum, or down to `goal`."""

    def matrix(x: np.ndarray) -> np.ndarray:
        return x.view(complex).reshape(start.shape)

    def function(x: np.ndarray) -> tuple[float, np.ndarray]:
        return at_polar_factor(loss, matrix(x))

    first = nearest_isometry(start.astype(complex)).ravel().view(float)
    for step in islice(lbfgs(function, first, stall=1e-11), steps + 1):
        if step.value <= goal:
            break
    return Minimum(nearest_isometry(matrix(step.x)), step.value)


def lowest_minimum(
    loss: MatrixLoss, starts: Iterable[np.ndarray], goal: float = -np.inf, repeats: int = 3
) -> Minimum:
    """Descend from each start, until one gets to `goal` or `repeats` share the lowest end."""
    ends: list[Minimum] = []
    for start in starts:
        ends.append(descend(loss, start, goal))
        lowest = min(end.value for end in ends)
        alike = [end for end in ends if end.value - lowest <= _SAME_MINIMUM * abs(lowest)]
        if lowest <= goal or len(alike) == repeats:
            break
    return alike[0]


def random_starts(shape: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """They are the same in every run, so that a result depends on the loss alone."""
    rng = np.random.default_rng(0)
    return (rng.standard_normal((shape[0], 2 * shape[1])).view(complex) for _ in range(count))
