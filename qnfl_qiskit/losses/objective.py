"""What every loss offers, whichever network it scores and whichever backend obtains it."""

import math
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.backends.requests import Circuits, Plan
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.data.mixed.distances import LossSpan

ESTIMATE_SHOTS = 4096
_NEGLIGIBLE = 0.01  # a loss that many shots can tell from 0, and that is still a good run's
_WHOLE_SPAN = LossSpan()
NOISE_REMARK = (
    "The measurement cannot tell a perfect circuit from pure noise. Use more shots, or shorter "
    "circuits: a device's ansatz (--for-device), fewer qubits, or overlap randomized."
)


@dataclass(frozen=True)
class Measurement:
    """A loss, beside what a perfect circuit and pure noise would read, where that is known."""

    loss: Estimate
    floor: Estimate | None = None
    pure_noise: float = math.inf

    @property
    def resolves(self) -> bool:
        """Whether the shots tell a perfect circuit from noise at all."""
        return self.floor is None or self.pure_noise - self.floor.value > 4 * self.stderr

    @property
    def at_floor(self) -> bool:
        return self.resolves and self.excess <= max(2 * self.stderr, _NEGLIGIBLE * self.signal)

    @property
    def excess(self) -> float:
        return self.loss.value - (0.0 if self.floor is None else self.floor.value)

    @property
    def signal(self) -> float:
        """The share of a true loss that shows in the excess."""
        return 1.0 if self.floor is None else 1 - self.floor.value / self.pure_noise

    @property
    def corrected(self) -> Estimate:
        """The loss that a device without noise would read."""
        floor, signal = self.floor or Estimate(0.0, 0.0), max(self.signal, 1e-6)
        value = self.excess / signal
        lever = 1 - value / self.pure_noise
        return Estimate(value, math.hypot(self.loss.stderr, lever * floor.stderr) / signal)

    @property
    def stderr(self) -> float:
        """That of the excess."""
        return math.hypot(self.loss.stderr, 0.0 if self.floor is None else self.floor.stderr)


class Loss(ABC):
    """Data, model and backend together. On shots, call it within `Session.serve`."""

    circuits: Circuits | None = None
    seed = 0
    """Fixes the settings that it draws by itself."""

    @property
    def preparation(self) -> str | None:
        """What makes the outputs, in circuits that are measured."""
        return None

    @abstractmethod
    def value(self, parameters: np.ndarray) -> float: ...

    def estimate(self, parameters: np.ndarray) -> Estimate:
        return Estimate(self.value(parameters), 0.0)

    def measure(self, parameters: np.ndarray) -> Measurement:
        """Return the loss with what is needed to judge it, in one job."""
        return Measurement(self.estimate(parameters))

    def plan_measurement(self, parameters: np.ndarray) -> Plan | None:
        """Say what `measure` will ask for."""
        return None

    def better_overlap(self, to_train: bool) -> str | None:
        """Name the overlap that should replace this one as the default, if any should."""
        return None

    def described(self, counts: KeptCounts) -> KeptCounts:
        """Add what a later fit needs to know of a run's counts."""
        return counts

    def running(self) -> AbstractContextManager[object]:
        """Return the setting in which many calls run fastest."""
        return nullcontext()


class Objective(Loss):
    """A loss that can be trained on: all that a method sees."""

    step_seconds = 0.0
    """About how long a gradient takes, estimated from the sizes alone."""

    @property
    def span(self) -> LossSpan:
        return _WHOLE_SPAN

    @abstractmethod
    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]: ...
