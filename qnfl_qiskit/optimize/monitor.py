"""What every optimizer shares: history, the best point, stopping rules, callback and progress."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from types import TracebackType
from typing import TypeVar

import numpy as np

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.progress import Progress


class StopReason(StrEnum):
    """Why a run ended."""

    TOLERANCE = "tolerance"
    MINIMUM = "minimum"
    HELD_OUT = "held_out"
    MAX_ITERATIONS = "max_iterations"
    BUDGET = "budget"
    FINISHED = "finished"
    CALLBACK = "callback"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Step:
    """What a callback receives. Step 0 is the starting point."""

    step: int
    angles: np.ndarray
    loss: float


@dataclass
class State:
    """Where a run stands. `series` are further figures that it notes on the way."""

    angles: np.ndarray
    history: list[float] = field(default_factory=list)
    evaluations: int = 0
    seconds: float = 0.0
    starts: int = 1
    series: dict[str, list] = field(default_factory=lambda: defaultdict(list))


Callback = Callable[[Step], object]
Value = TypeVar("Value")


def check_callback(callback: object) -> None:
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one step, not {callback!r}.")


class Stop(Exception):
    """Unwinds an optimizer, ours or a library's, up to the monitor's `with` block."""

    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


class Monitor:
    """Watches one run. Its `with` block ends quietly on a stopping rule or Ctrl-C.

    `tol=None` never stops on the loss, as noisy losses need. `angles` and `loss` are those of the
    best step so far.
    """

    def __init__(
        self,
        earlier: State,
        *,
        tol: float | None,
        max_iterations: int | None,
        callback: Callback | None = None,
        progress: bool | None = False,
    ) -> None:
        self.tol = tol
        self.max_iterations = max_iterations
        self.angles = earlier.angles
        self.loss = math.inf
        self.history = earlier.history[:-1]  # the last step is taken again, as the new start
        self.evaluations = earlier.evaluations
        self.starts = earlier.starts
        self.stop_reason = StopReason.FINISHED
        self._callback = callback
        self._progress = Progress("training", show=progress)

    @property
    def has_room(self) -> bool:
        """Whether another start would leave some steps for the finish."""
        return self.max_iterations is None or len(self.history) < 0.9 * self.max_iterations

    def counting(self, function: Callable[[np.ndarray], Value]) -> Callable[[np.ndarray], Value]:
        """Return the function with each call counted in `evaluations`."""

        def counted(x: np.ndarray) -> Value:
            self.evaluations += 1
            return function(x)

        return counted

    def record(self, angles: np.ndarray, loss: float, *, may_finish: bool = True) -> None:
        """Note one step, and raise `Stop` if the run should end here.

        `may_finish=False` says that a loss within `tol` is not yet enough.
        """
        step = len(self.history)
        self.history.append(float(loss))
        reached = may_finish and self.tol is not None and loss <= self.tol
        if reached or loss < self.loss:
            self.angles, self.loss = angles.copy(), float(loss)
        self._progress.advance(min(step, 1), f"loss {loss:.2e}")
        asked = self._callback is not None and self._callback(Step(step, angles.copy(), loss))
        if reached:
            raise Stop(StopReason.TOLERANCE)
        if asked:
            raise Stop(StopReason.CALLBACK)
        if self.max_iterations is not None and step >= self.max_iterations:
            raise Stop(StopReason.MAX_ITERATIONS)

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        self._progress.__exit__()
        if isinstance(error, Stop):
            self.stop_reason = error.reason
        elif isinstance(error, KeyboardInterrupt):
            self.stop_reason = StopReason.INTERRUPTED
        return isinstance(error, Stop | KeyboardInterrupt)
