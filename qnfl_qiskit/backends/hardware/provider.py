"""What the paid path needs from whoever sells time on a device."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from qiskit.transpiler import Target

from qnfl_qiskit.backends.packing.limits import ChipLimits
from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.support.errors import RunError

State = Literal["queued", "running", "done", "failed", "unknown"]


@dataclass(frozen=True)
class Destination:
    """The device and the instance that pays for it."""

    name: str
    instance: str
    instance_id: str
    plan: str
    qubits: int | None
    repetition_delay: float
    max_rows: int | None = None


@dataclass(frozen=True)
class Status:
    state: State
    detail: str = ""


class PassingFault(Exception):
    """A fault that waiting may cure."""


class Unanswered(PassingFault):
    """A submit that may have left a job."""


class RateLimited(PassingFault):
    """Too many requests."""


class Refused(RunError):
    """The service turned this one request down, and may well serve others."""


class Provider(ABC):
    """Any method may raise `PassingFault`, `RunError` or `InputError`, and none tries again."""

    has_price = True
    """Whether it charges device time, and keeps to a job's time limit."""
    twirling = Twirling()
    limits = ChipLimits(max_copies=1)
    """Circuits run side by side only on devices whose users can limit that."""

    @abstractmethod
    def connect(self, earlier: Destination | None) -> Destination:
        """Sign in and choose a device: the `earlier` one, when a run is taken up again."""

    @abstractmethod
    def target(self) -> Target: ...

    def current_target(self) -> Target:
        """Read the device's calibration again."""
        return self.target()

    @abstractmethod
    def seconds_left(self) -> float:
        """Return what is left of the instance's quota, which may be infinite."""

    @abstractmethod
    def submit(self, tasks: list[Task], shots: int, tag: str, limit: int) -> str:
        """Send one job with a time limit in seconds, and return its id.

        Of the three errors, only `Unanswered` may leave a job behind.
        """

    @abstractmethod
    def find(self, tag: str) -> list[str] | None:
        """Return the ids of this tag's jobs, oldest first, or None if there is no way to look."""

    @abstractmethod
    def status(self, job_id: str) -> Status: ...

    @abstractmethod
    def outcomes(self, job_id: str) -> list[np.ndarray]:
        """Return a finished job's shots for each row: task by task, and register by register."""

    @abstractmethod
    def charge(self, job_id: str, estimate: float) -> float | None:
        """Return the seconds charged: None while they may change, and infinity if never told."""

    @abstractmethod
    def cancel(self, job_id: str) -> None:
        """Stop a job, unless it has ended."""
