"""Adam, with the rate schedule of Mandl et al."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from qnfl_qiskit.optimize.lbfgs import Iterate, ValueAndGradient

PROTOCOL_STEPS = 1000

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8
_PATIENCE, _RATE_FACTOR, _IMPROVEMENT = 10, 0.8, 1e-4


def adam(function: ValueAndGradient, start: np.ndarray, *, rate: float = 0.1) -> Iterator[Iterate]:
    """Yield the start and then each step, without end; the caller stops by leaving the loop.

    The rate is multiplied by 0.8 after 10 steps without improvement.
    """
    x = np.array(start, dtype=float)
    mean, square = np.zeros_like(x), np.zeros_like(x)
    best, waited = math.inf, 0
    for step in itertools.count(1):
        value, gradient = function(x)
        yield Iterate(x, value, gradient)
        mean += (1 - _MEAN_DECAY) * (gradient - mean)
        square += (1 - _SQUARE_DECAY) * (gradient**2 - square)
        spread = np.sqrt(square / (1 - _SQUARE_DECAY**step)) + _EPSILON
        x = x - rate / (1 - _MEAN_DECAY**step) * mean / spread
        best, waited = (value, 0) if value < best * (1 - _IMPROVEMENT) else (best, waited + 1)
        if waited > _PATIENCE:
            rate, waited = rate * _RATE_FACTOR, 0
