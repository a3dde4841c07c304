"""What every loss offers, whichever network it scores and whichever backend obtains it."""

import math
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from qnfl_qiskit.backends.requests import Circuits, Plan
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.data.mixed.distances import LossSpan

ESTIMATE_SHOTS = 4096
NOISE_REMARK = (
    "The measurement cannot tell a perfect circuit from pure noise. Use more shots, or shorter "
    "circuits: a device's ansatz (--for-device), fewer qubits, or overlap compute-uncompute."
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
        return self.floor is None or self.pure_noise - self.floor.value > 4 * self._stderr

    @property
    def at_floor(self) -> bool:
        floor = 0.0 if self.floor is None else self.floor.value
        return self.resolves and self.loss.value - floor <= 2 * self._stderr

    @property
    def _stderr(self) -> float:
        return math.hypot(self.loss.stderr, 0.0 if self.floor is None else self.floor.stderr)


class Loss(ABC):
    """Data, model and backend together. On shots, call it within `Session.serve`."""

    circuits: Circuits | None = None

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

    def running(self) -> AbstractContextManager[object]:
        """Return the setting in which many calls run fastest."""
        return nullcontext()


class Objective(Loss):
    """A loss that can be trained on: all that a method sees."""

    step_seconds = 0.0
    """About how long a gradient takes, estimated from the sizes alone."""
    span = LossSpan()

    @abstractmethod
    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]: ...
