"""What the paid path needs from whoever sells time on a device."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from qiskit.transpiler import Target

from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.support.errors import RunError

State = Literal["queued", "running", "done", "failed", "unknown"]


@dataclass(frozen=True)
class Device:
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
    """A fault that waiting may cure. The request may or may not have taken effect."""


class RateLimited(PassingFault):
    """Too many requests."""


class Refused(RunError):
    """The service turned this one request down, and may well serve others."""


class Provider(ABC):
    """Any method may raise `PassingFault`, `RunError` or `InputError`, and none tries again."""

    @abstractmethod
    def connect(self, earlier: Device | None) -> Device:
        """Sign in and choose a device: the `earlier` one, when a run is taken up again."""

    @abstractmethod
    def target(self) -> Target: ...

    def twirls(self, shots: int) -> int:
        """Return how many randomized circuits share a row's shots. This needs no network."""
        return 1

    @abstractmethod
    def seconds_left(self) -> float:
        """Return what is left of the instance's quota, which may be infinite."""

    @abstractmethod
    def submit(self, tasks: list[Task], shots: int, tag: str, limit: int) -> str:
        """Send one job with a time limit in seconds, and return its id."""

    @abstractmethod
    def find(self, tag: str) -> list[str] | None:
        """Return the ids of this tag's jobs, oldest first, or None if there is no way to look."""

    @abstractmethod
    def status(self, job_id: str) -> Status: ...

    @abstractmethod
    def outcomes(self, job_id: str) -> np.ndarray:
        """Return a finished job's outcomes (rows, shots), the rows of all tasks in order."""

    @abstractmethod
    def charge(self, job_id: str, estimate: float) -> float | None:
        """Return the seconds that the job was charged, or None while that figure may change."""

    @abstractmethod
    def cancel(self, job_id: str) -> None:
        """Stop a job, unless it has ended."""

    @abstractmethod
    def close(self) -> None:
        """Send no more jobs. Those that were sent go on."""
