"""Cutting work into jobs that the service accepts, and recognizing a job that was sent before."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.runner import Task

MAX_EXECUTIONS = 10_000_000
MAX_INSTRUCTIONS_PER_QUBIT = 26_800_000
MAX_ANGLES = 4_000_000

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

    def describe(self) -> tuple[dict[str, Any], np.ndarray]:
        """Return what must be equal in the same request, and the angles that must be close."""
        gates, constants = zip(*(_signature(circuit) for circuit, _ in self.tasks), strict=True)
        rows = [rows for _, rows in self.tasks]
        exact = {
            "shots": self.shots,
            "circuits": list(gates),
            "rows": [list(each.shape) for each in rows],
        }
        return exact, np.concatenate([*(each.ravel() for each in rows), *constants])


def split_shots(shots: int) -> list[int]:
    """Return the shots of each round, for the rare row that alone is past a job's limit."""
    rounds = -(-shots // MAX_EXECUTIONS)
    return [(shots + index) // rounds for index in range(rounds)]


def split_rows(tasks: list[Task], shots: int, max_rows: int | None, twirls: int) -> list[Job]:
    """Fill as few jobs as the limits allow, keeping the rows in order.

    The device loads each row `twirls` times, as that many circuits.
    """
    limits = np.array([MAX_EXECUTIONS, MAX_INSTRUCTIONS_PER_QUBIT, MAX_ANGLES, max_rows or 2**62])
    requests, room = [Job([], shots)], limits.copy()
    for circuit, rows in tasks:
        instructions = _INSTRUCTIONS_PER_LAYER * circuit.depth() + _INSTRUCTIONS_PER_CIRCUIT
        row_cost = np.array([shots, twirls * instructions, max(rows.shape[1], 1), 1])
        while len(rows):
            fitting = int((room // row_cost).min())
            if fitting < 1 and requests[-1].tasks:
                requests.append(Job([], shots))
                room = limits.copy()
                continue
            taken, rows = np.split(rows, [max(fitting, 1)])
            requests[-1].tasks.append((circuit, taken))
            room -= len(taken) * row_cost
    return requests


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
