"""One request of one run, while its shots come in from shared jobs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.packing.chip import HOME
from qnfl_qiskit.backends.requests import Batch
from qnfl_qiskit.backends.runner import Task
from qnfl_qiskit.circuits.counts import Counts


@dataclass(eq=False)
class Demand:
    """Every row of every task gets exactly `shots` shots, however jobs and places share them.

    Attributes:
        lanes: A number for each task. Those with the same number meet the same places.
        compares_rows: Whether all rows of a task must meet the same places, in equal shares.
        owner, point: The run, and what it has in common with others that should meet all places.
        key: What a journal knows it by.
        note: Called before any of it is paid for.
        jobs: How many jobs gave it shots.
        charges: Its share of each job's device time, by the job's number.
    """

    tasks: list[Task]
    lanes: list[int]
    shots: int
    compares_rows: bool
    owner: str = ""
    point: Hashable = None
    key: str = ""
    note: Callable[[], None] = lambda: None
    jobs: int = 0
    charges: dict[int, float] = field(default_factory=dict)
    missing: list[np.ndarray] = field(init=False)
    _pieces: list[list[Counts]] = field(init=False)

    def __post_init__(self) -> None:
        self.missing = [np.full(len(rows), self.shots) for _, rows in self.tasks]
        self._pieces = [[] for _ in self.tasks]

    @property
    def is_met(self) -> bool:
        return not any(each.any() for each in self.missing)

    def take(self, seats: np.ndarray, outcomes: np.ndarray) -> None:
        """Add the shots of these lines of a job's table, as far as they are still missing."""
        for task in np.unique(seats["task"]):
            is_own = seats["task"] == task
            rows, places, kept = (seats[name][is_own] for name in ("row", "place", "kept"))
            missing = self.missing[task]
            for line, row in enumerate(rows):
                kept[line] = min(kept[line], missing[row])
                missing[row] -= kept[line]
            shots = np.ma.masked_where(
                np.arange(outcomes.shape[1]) >= np.c_[kept], outcomes[is_own]
            )
            piece = Counts.of(shots, self.tasks[task][0].num_clbits)
            lines = piece.settings
            self._pieces[task].append(piece._replace(settings=rows[lines], places=places[lines]))

    def counts(self) -> list[Counts]:
        return [_at_home(Counts.added(pieces)) for pieces in self._pieces]


@dataclass(frozen=True)
class Forecast:
    """The requests that a run may yet make, as its plan tells them."""

    circuits: Sequence[QuantumCircuit]
    batches: Sequence[Batch]
    compares_rows: bool
    answered: int = 0
    """How many of the plan's jobs lie behind it."""

    @property
    def ends(self) -> list[int]:
        """How many more requests it will have made by the end of each batch."""
        jobs = [batch.jobs * bool(batch.rows) for batch in self.batches]
        return [sum(jobs[: index + 1]) - self.answered for index in range(len(jobs))]

    def demand(self, step: int) -> Demand | None:
        """Return a demand of the size of that request, without its angles."""
        batch = next(
            (b for b, end in zip(self.batches, self.ends, strict=True) if step < end), None
        )
        if batch is None:
            return None
        rows = -(-batch.rows // (batch.jobs * len(self.circuits)))
        tasks = [
            (each, np.broadcast_to(0.0, (rows, each.num_parameters))) for each in self.circuits
        ]
        return Demand(tasks, list(range(len(tasks))), batch.shots, self.compares_rows)


def _at_home(counts: Counts) -> Counts:
    is_alone = counts.places is not None and (counts.places == HOME).all()
    return counts._replace(places=None) if is_alone else counts
