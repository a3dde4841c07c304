"""How training asks for counts. It runs no job itself: whoever holds a runner answers."""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.circuit import Parameter

    from qnfl_qiskit.circuits.counts import Counts

Value = TypeVar("Value")

_FRAMES_READ = 10


@dataclass(frozen=True, eq=False)
class Circuits:
    """Measured circuits, which are built and compiled once, when they are first needed.

    Attributes:
        name: What their run's journal files them under.
        qubits, gates: The largest has at least so many, so it can be refused before it is built.
        compared: Whether the rows of each circuit, or the circuits, are compared with each other,
            and so must meet the same noise.
    """

    name: str
    build: Callable[[], Sequence[QuantumCircuit]]
    qubits: int = 1
    gates: int = 1
    compared: Literal["rows", "circuits"] | None = None


class Part(NamedTuple):
    """Every one of the circuits, at each row of values for `parameters`."""

    circuits: Circuits
    parameters: Sequence[Parameter]
    rows: np.ndarray


class Request(NamedTuple):
    """One job, which runs each row of each part `shots` times."""

    parts: Sequence[Part]
    shots: int


Answered = list[tuple[Request, list["Counts"]]]
_answered: contextvars.ContextVar[Answered] = contextvars.ContextVar("answered")


class Fitted(NamedTuple):
    """Angles that were fitted to the last answer, and that later requests depend on."""

    angles: np.ndarray


class Chances(NamedTuple):
    """Asks for each circuit's chance of running without an error, by the device's calibration."""

    circuits: Circuits


Question = Request | Fitted | Chances


class Batch(NamedTuple):
    """At most `jobs` jobs, which together run `rows` bound circuits `shots` times each."""

    jobs: int
    rows: int
    shots: int


class Outlook(NamedTuple):
    """The error that shot noise will leave, and the risk that even perfect training would."""

    error: float | None = None
    risk: float | None = None
    warnings: tuple[str, ...] = ()
    preparation: str | None = None
    """What makes the outputs."""

    @classmethod
    def worst(cls, outlooks: Sequence[Outlook]) -> Outlook:
        errors, risks, warnings, made = zip(*outlooks, strict=True)
        return cls(
            max((each for each in errors if each is not None), default=None),
            max((each for each in risks if each is not None), default=None),
            tuple(dict.fromkeys(line for each in warnings for line in each)),
            "; ".join(dict.fromkeys(filter(None, made))) or None,
        )


@dataclass(frozen=True)
class Plan:
    """The most that a piece of work will ask for. It is known before anything runs.

    `outlook` is given the circuits' chance of running without an error. `compares_rows` says that
    differences between rows matter, so that all rows must meet the same noise.
    """

    circuits: Circuits
    batches: Sequence[Batch]
    outlook: Callable[[float], Outlook] = lambda _: Outlook()
    compares_rows: bool = False

    @property
    def jobs(self) -> int:
        return sum(batch.jobs for batch in self.batches)

    @property
    def shots(self) -> int:
        return sum(batch.rows * batch.shots for batch in self.batches)


def ask(request: Request) -> list[Counts]:
    """Wait for each circuit's counts, part after part."""
    counts = wait_for(request)
    if (answered := _answered.get(None)) is not None:
        answered.append((request, counts))
    return counts


def keep_answers() -> Answered:
    """Return a list that gains each later request of this task, with its counts."""
    answered: Answered = []
    _answered.set(answered)
    return answered


def pinned(angles: np.ndarray) -> np.ndarray:
    """Return the angles that a paid run fitted here before, which rounding cannot move."""
    return wait_for(Fitted(angles))


def chances(circuits: Circuits) -> np.ndarray:
    return wait_for(Chances(circuits))


def requests_of(task: Callable[[], Value]) -> Generator[Any, Any, Value]:
    """Run a task, which pauses whenever it asks. Send each answer, or throw in what went wrong.

    Libraries' optimizers call the loss from within their own loops, where no `yield` can reach.
    """
    paused = greenlet(lambda: _below_frames(task, _FRAMES_READ))
    paused.gr_context = contextvars.copy_context()
    step = paused.switch()
    while not paused.dead:
        try:
            answer = yield step
        except BaseException as error:
            paused.parent = getcurrent()  # one that was abandoned is closed from anywhere
            step = paused.throw(error)
        else:
            step = paused.switch(answer)
    return step


def _below_frames(task: Callable[[], Value], frames: int) -> Value:
    """Call the task through so many C calls.

    To reuse a large temporary array, NumPy reads that many frames of the C stack. Beyond the start
    of a task they are gone once it has been resumed from elsewhere, and reading them crashes.
    """
    return operator.call(lambda: _below_frames(task, frames - 1)) if frames else task()


def wait_for(question: object) -> Any:
    """Pause the task, which `requests_of` then yields this for."""
    server = getcurrent().parent
    assert server is not None, "only a task of requests_of can ask"
    return server.switch(question)
