"""Cutting work into jobs that the service accepts, and recognizing a job that was sent before."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.requests import Plan
from qnfl_qiskit.backends.runner import Task

MAX_EXECUTIONS = 10_000_000
MAX_INSTRUCTIONS_PER_QUBIT = 26_800_000
MAX_ANGLES = 4_000_000
MAX_GATES = 2_000_000  # in a shared job's circuits; with the angles, this bounds the upload

# Recomputed angles differ in their last digits. Shot noise hides far larger differences.
ANGLE_TOLERANCE = 1e-5

_INSTRUCTIONS_PER_LAYER = 5
_INSTRUCTIONS_PER_CIRCUIT = 60


@dataclass(frozen=True)
class Job:
    """The work of one job."""

    tasks: list[Task]
    shots: int

    @property
    def rows(self) -> int:
        return sum(len(rows) for _, rows in self.tasks)

    @cached_property
    def description(self) -> tuple[dict[str, Any], np.ndarray]:
        """What must be equal in the same job, and the angles that must be close."""
        gates, constants = zip(*(_signature(circuit) for circuit, _ in self.tasks), strict=True)
        rows = [rows for _, rows in self.tasks]
        exact = {
            "shots": self.shots,
            "circuits": list(gates),
            "rows": [list(each.shape) for each in rows],
        }
        return exact, np.concatenate([*(each.ravel() for each in rows), *constants])


class Size(NamedTuple):
    """A circuit of a job: its rows, and what each asks of the job's limits."""

    rows: int
    depth: int
    angles: int
    gates: int = 0


class AnyJob(Protocol):
    """A job, of one run's or of many."""

    @property
    def tasks(self) -> list[Task]: ...

    @property
    def shots(self) -> int: ...

    @property
    def rows(self) -> int: ...

    @property
    def description(self) -> tuple[dict[str, Any], np.ndarray]: ...


class Load(NamedTuple):
    """Jobs with their rows and shots in all, and the shots of the largest."""

    jobs: int
    rows: int
    shots: int
    largest: int

    @classmethod
    def of_jobs(cls, jobs: Sequence[AnyJob]) -> "Load":
        shots = [job.rows * job.shots for job in jobs]
        return cls(len(jobs), sum(job.rows for job in jobs), sum(shots), max(shots))

    @classmethod
    def of_plan(cls, plan: Plan, max_rows: int | None, rounded: Callable[[int], int]) -> "Load":
        jobs = rows = shots = largest = 0
        for batch in (batch for batch in plan.batches if batch.jobs and batch.rows):
            asked = -(-batch.rows // batch.jobs)
            for share in map(rounded, split_shots(batch.shots)):
                fitting = min(asked, max_rows or asked, MAX_EXECUTIONS // share)
                jobs += batch.jobs * -(-asked // fitting)
                rows, shots = rows + batch.rows, shots + batch.rows * share
                largest = max(largest, fitting * share)
        return cls(jobs, rows, shots, largest)


def split_shots(shots: int) -> list[int]:
    """Return the shots of each round, for the rare row that alone is past a job's limit."""
    rounds = -(-shots // MAX_EXECUTIONS)
    return [(shots + index) // rounds for index in range(rounds)]


def split_rows(tasks: list[Task], shots: int, max_rows: int | None, twirls: int) -> list[Job]:
    sizes = [Size(len(rows), circuit.depth(), rows.shape[1]) for circuit, rows in tasks]
    return [
        Job([(tasks[number][0], tasks[number][1][rows]) for number, rows in job], shots)
        for job in fill_jobs([sizes], shots, max_rows, twirls)
    ]


def fill_jobs(
    blocks: Sequence[Sequence[Size]], shots: int, max_rows: int | None, twirls: int
) -> list[list[tuple[int, slice]]]:
    """Fill as few jobs as the limits allow, in order. Only a block that fits no job is cut.

    Returns each job's circuits, counted through all blocks, with their rows. The device loads each
    row `twirls` times, as that many circuits.
    """

    def row_cost(size: Size) -> np.ndarray:
        instructions = _INSTRUCTIONS_PER_LAYER * size.depth + _INSTRUCTIONS_PER_CIRCUIT
        return np.array([shots, twirls * instructions, max(size.angles, 1), 1])

    limits = np.array([MAX_EXECUTIONS, MAX_INSTRUCTIONS_PER_QUBIT, MAX_ANGLES, max_rows or 2**62])
    jobs: list[list[tuple[int, slice]]] = []
    room, gates, numbers = 0 * limits, 0, count()
    for block in blocks:
        cost = sum(size.rows * row_cost(size) for size in block)
        gates += (more := sum(size.gates for size in block))
        if gates > MAX_GATES or (np.any(cost > room) and np.all(cost <= limits)):
            room = 0 * limits
        for size in block:
            number, start = next(numbers), 0
            while start < size.rows:
                if np.any(room < row_cost(size)):
                    jobs.append([])
                    room, gates = limits.copy(), more
                taken = min(max(int((room // row_cost(size)).min()), 1), size.rows - start)
                jobs[-1].append((number, slice(start, start + taken)))
                room, start = room - taken * row_cost(size), start + taken
    return jobs


def _signature(circuit: QuantumCircuit) -> tuple[str, np.ndarray]:
    """Digest the gates and their places, and evaluate their angles at a fixed, irregular point."""
    probe = circuit.assign_parameters(np.cos(np.arange(circuit.num_parameters)))
    digest = hashlib.sha256()
    angles = []
    for step in probe.data:
        places = [probe.find_bit(bit).index for bit in (*step.qubits, *step.clbits)]
        digest.update(f"{step.name}{places}".encode())
        angles += step.params
    return digest.hexdigest()[:16], np.array(angles, dtype=float)
