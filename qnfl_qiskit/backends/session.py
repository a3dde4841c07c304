"""A backend while it is open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from qnfl_qiskit.backends.requests import Circuits, Plan, Value

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class Session:
    """An open backend, with what it has cost. This one has no jobs to run; `Runner` has."""

    shots = 0
    jobs = 0

    @property
    def device(self) -> str | None:
        """The device that the jobs went to, or the model of one."""
        return None

    @property
    def qpu_seconds(self) -> float:
        """Device time that the run has been charged, across resumes. On a model, the estimate."""
        return 0.0

    def announce(self, plan: Plan | None) -> None:
        """Learn what will be asked for. Hardware shows its price, checks the cap, and asks."""

    def serve(self, task: Callable[[], Value]) -> Value:
        """Run a task, and answer its requests."""
        return task()

    def compiled(self, circuits: Circuits) -> Sequence[QuantumCircuit]:
        return circuits.build()

    def save_progress(self) -> None:
        """Keep the answers so far, since the task was cut short."""

    def close(self) -> None:
        """Release what the backend holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
