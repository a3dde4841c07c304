"""Getting out of local minima: where to start again, and when to give up."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.engine.column_fit import ColumnFit
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.optimize.least_squares import levenberg_marquardt

QUICK_STALL = 0.02  # a start that slows down this much is given up, unless it is promising

# Without a number of restarts, effort is counted in estimated seconds, so that a seed fixes a run.
_USUAL_SECONDS = 2.0
_SECONDS_FOR_TWO = 30.0
_ALIKE, _ALIKE_ENOUGH = 1.02, 12
_PROMISING = 1.3
_LBFGS_STEPS = 150
_PATIENT_STEPS = 1000


class Restarts:
    """Further starts, of four kinds in turn. `minima` holds the value at which each has ended.

    Angles near zero suit Trotter steps, and uniform ones most other circuits. Where few of either
    succeed, the lowest minimum is mostly nearer to a lower one than a fresh start is.
    """

    def __init__(
        self, ansatz: LoweredCircuit, rng: np.random.Generator, count: int | None, made: int = 1
    ) -> None:
        self.minima: list[float] = []
        self._ansatz, self._count, self.made = ansatz, count, made
        self._rng = rng
        self._best, self._seconds = np.zeros(ansatz.num_parameters), 0.0
        self._fresh: list[float] = []

    @property
    def lowest(self) -> float:
        return min(self.minima, default=np.inf)

    @property
    def alike(self) -> int:
        """How many starts that owed nothing to another have ended about as low as any."""
        return sum(value <= _ALIKE * self.lowest for value in self._fresh)

    def is_promising(self, step: Iterate) -> bool:
        return step.value < _PROMISING * self.lowest

    def note(self, end: Iterate, seconds: float) -> None:
        """Take in where a start has ended, and what all have cost so far."""
        if end.value < self.lowest:
            self._best = end.x
        self.minima.append(end.value)
        self._seconds = seconds
        if self.made % 2 or self.made == 2:
            self._fresh.append(end.value)

    def __iter__(self) -> Iterator[np.ndarray]:
        seed = int(self._rng.spawn(1)[0].integers(2**62))
        while self._has_more():
            self.made += 1
            yield self._start(np.random.default_rng([seed, self.made]))

    def _has_more(self) -> bool:
        if self._count is not None:
            return self.made <= self._count
        usual = _SECONDS_FOR_TWO if self.made < 3 else _USUAL_SECONDS
        return self.alike < _ALIKE_ENOUGH and self._seconds * (1 + 1 / len(self.minima)) < usual

    def _start(self, rng: np.random.Generator) -> np.ndarray:
        count = len(self._best)
        if self.made == 2 or self.made % 4 == 1:  # not at zero itself, which is often a saddle
            return rng.normal(0, rng.choice([0.1, 0.3, 0.8]), count)
        if self.made % 4 == 3:
            return starting_angles(self._ansatz, rng)
        if self.made % 4 == 0:
            return self._best + rng.normal(0, 0.7, count)
        is_drawn = rng.permutation(count) <= count // 4
        return np.where(is_drawn, rng.uniform(0, 2 * np.pi, count), self._best)


def descend(fit: ColumnFit, start: np.ndarray, restarts: Restarts) -> Iterator[Iterate]:
    """Take a start as far as it deserves.

    L-BFGS finds the valley with cheaper steps, and Levenberg-Marquardt its end with far fewer.
    """
    steps = lbfgs(fit, start, stall=QUICK_STALL)
    for step in islice(steps, _LBFGS_STEPS if fit.has_cheap_jacobian else None):
        yield step
    if restarts.is_promising(step):
        yield from islice(_finish(fit, step.x), 1, None)


def descend_first(fit: ColumnFit, start: np.ndarray) -> Iterator[Iterate]:
    """The first start mostly succeeds, so L-BFGS is given time before a Jacobian is compiled."""
    for count, step in enumerate(lbfgs(fit, start, stall=1e-4)):
        yield step
        if count == _PATIENT_STEPS and fit.has_cheap_jacobian:
            yield from islice(_finish(fit, step.x), 1, None)
            return


def _finish(fit: ColumnFit, start: np.ndarray) -> Iterator[Iterate]:
    if fit.has_cheap_jacobian:
        return levenberg_marquardt(fit.residuals, start, stall=QUICK_STALL)
    return lbfgs(fit, start, stall=1e-4)
