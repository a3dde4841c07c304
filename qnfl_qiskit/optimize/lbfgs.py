"""L-BFGS without bounds.

It has half the overhead of SciPy's L-BFGS-B, which is most of a small training, and no import.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_SUFFICIENT_DECREASE = 1e-4
_STEEP = 0.9
_MAX_TRIALS = 20
_STALL_STEPS = 10


class Iterate(NamedTuple):
    x: np.ndarray
    value: float
    gradient: Any


def lbfgs(
    function: ValueAndGradient,
    start: np.ndarray,
    *,
    memory: int = 10,
    stall: float = 1e-8,
    resolution: float = 0.0,
) -> Iterator[Iterate]:
    """Yield the start and then each step, always right after `function` was called at it.

    The caller stops by leaving the loop. It ends by itself at a minimum: when no step lowers the
    value, or ten steps together lower it by less than the share `stall`. For a value with coarse
    rounding, it also ends at a step that promises to gain less than `resolution`.
    """
    x = np.array(start, dtype=float)
    point = Iterate(x, *function(x))
    yield point
    curvature = _Curvature(memory, x.size)
    values = [point.value]
    while True:
        following = _line_search(function, point, curvature.direction(point.gradient), resolution)
        if following is None:
            if curvature.is_empty or resolution:
                return
            curvature = _Curvature(memory, x.size)
            continue
        yield following
        curvature.update(following.x - point.x, following.gradient - point.gradient)
        point = following
        values = [*values[-_STALL_STEPS:], point.value]
        if len(values) > _STALL_STEPS and values[0] - point.value <= stall * abs(point.value):
            return


def _line_search(
    function: ValueAndGradient, point: Iterate, direction: np.ndarray, resolution: float
) -> Iterate | None:
    """Find a step that meets the weak Wolfe conditions; the first trial nearly always does."""
    slope = float(point.gradient.dot(direction))
    if not slope < -resolution:
        return None
    length, shortened = 1.0, False
    for trial in range(_MAX_TRIALS):
        x = point.x + length * direction
        value, gradient = function(x)
        if value < point.value + _SUFFICIENT_DECREASE * length * slope:
            if shortened or trial == _MAX_TRIALS - 1 or gradient.dot(direction) >= _STEEP * slope:
                return Iterate(x, value, gradient)
            length *= 4
            continue
        if -slope * length <= 1e-15 * abs(point.value):
            return None  # any further gain would be lost in rounding
        parabola = -slope * length / (2 * (value - point.value - slope * length))
        length *= min(0.5, parabola) if parabola > 0.1 else 0.1
        shortened = True
        if -slope * length < resolution:
            return None
    return None


class _Curvature:
    """The last steps and gradient changes, which stand for the inverse Hessian.

    Each loop of the usual two-loop recursion solves a triangular system, whose entry [i, j] is
    step i . change j. Keeping that matrix's inverse turns the loops into matrix products.
    """

    def __init__(self, memory: int, size: int) -> None:
        self._steps, self._changes = np.zeros((2, memory, size))
        self._inverse = np.zeros((memory, memory))
        self._diagonal = np.zeros(memory)
        self._count = 0
        self._scale = 1.0

    @property
    def is_empty(self) -> bool:
        return self._count == 0

    def update(self, step: np.ndarray, change: np.ndarray) -> None:
        along, squared = step.dot(change), change.dot(change)
        if not along > 1e-12 * squared:
            return
        slot = self._count % len(self._steps)
        self._steps[slot], self._changes[slot] = step, change
        self._inverse[slot] = 0  # forgets the oldest pair
        self._inverse[:, slot] = self._inverse.dot(self._steps.dot(change)) / -along
        self._inverse[slot, slot], self._diagonal[slot] = 1 / along, along
        self._scale = along / squared
        self._count += 1

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        if self.is_empty:
            return -gradient / max(float(np.linalg.norm(gradient)), 1e-300)
        first = self._inverse.dot(self._steps.dot(gradient))
        direction = self._scale * (first.dot(self._changes) - gradient)
        second = (self._diagonal * first + self._changes.dot(direction)).dot(self._inverse)
        return direction - second.dot(self._steps)
