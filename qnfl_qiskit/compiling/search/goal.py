"""What a search is to reach, and the fit of a table of rotations to it."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.compiling.search.coupling import Edges
from qnfl_qiskit.compiling.search.descent import VECTORS, descend
from qnfl_qiskit.compiling.search.sweep import LANES
from qnfl_qiskit.data.haar import haar_unitary
from qnfl_qiskit.engine.cpu.vectors import aligned_zeros

# Errors below this are left to double precision.
RESOLVED = 1e-10

_BASES = 16
_buffers = threading.local()


class Draft(NamedTuple):
    """A circuit as rotations and final gates, with its error in single precision."""

    table: np.ndarray
    ends: np.ndarray
    cnots: int
    error: float


@dataclass(frozen=True, eq=False)
class Goal:
    """Take orthonormal `inputs` to `outputs`, up to a phase for each group of columns.

    A circuit's error is 1 - (sum over groups of |Tr(outputs^H V inputs)| / columns)^2. For a whole
    unitary that is the process infidelity. Setting `stop[0]` ends all fits at once.
    """

    inputs: np.ndarray
    outputs: np.ndarray
    groups: tuple[int, ...]
    edges: Edges
    tol: float
    stop: np.ndarray = field(default_factory=lambda: np.zeros(1, bool))

    @classmethod
    def of_unitary(cls, matrix: np.ndarray, edges: Edges, tol: float) -> "Goal":
        return cls(np.eye(len(matrix), dtype=complex), matrix, (len(matrix),), edges, tol)

    @cached_property
    def qubits(self) -> int:
        return len(self.inputs).bit_length() - 1

    @cached_property
    def numbers(self) -> int:
        """How many real numbers a circuit has to match."""
        dimension, columns = self.inputs.shape
        return columns * (2 * dimension - columns) - len(self.groups)

    @cached_property
    def pairs(self) -> np.ndarray:
        return np.array(self.edges, float).reshape(-1, 2)

    @cached_property
    def bases(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Inputs and outputs for the tape. Random mixtures of one group let a few stand for all."""
        columns = self.inputs.shape[1]
        if len(self.groups) > 1 or columns <= LANES:
            return [(_packed(self.inputs), _packed(self.outputs))]
        rng = np.random.default_rng(0)
        mixings = (haar_unitary(columns, rng) for _ in range(_BASES))
        return [(_packed(self.inputs @ each), _packed(self.outputs @ each)) for each in mixings]

    @cached_property
    def lane_groups(self) -> np.ndarray:
        sizes = np.array(self.groups)
        return np.pad((sizes.cumsum() - sizes).repeat(sizes), (0, -sizes.sum() % LANES))


def error_at(distance: float) -> float:
    """Turn the mean squared distance of the columns into the error."""
    return distance * (1 - distance / 4)


def fit(
    goal: Goal,
    table: np.ndarray,
    ends: np.ndarray,
    stages: np.ndarray,
    weights: np.ndarray | None = None,
    sample: int | None = None,
) -> tuple[float, float]:
    """Descend in place, and return the error and the work, which is about a core's seconds.

    `stages` are those of `descend`, and `weights` those of the rows' penalties.
    With `sample`, it looks at only as many random states as pin the circuit down.
    """
    (dimension, columns), rows = goal.inputs.shape, len(table)
    parameters, slots = 5 * rows + 3 * goal.qubits, 2 * rows + goal.qubits
    inputs, outputs = goal.bases[(sample or 0) % len(goal.bases)]
    if sample is not None and len(goal.bases) > 1:
        enough = range(LANES, columns, LANES)
        columns = next((k for k in enough if k * (2 * dimension - k) > 1.3 * parameters), columns)
    lanes, parameters = columns + -columns % LANES, parameters + -parameters % LANES
    size = 2 * dimension * lanes
    states = (slots + 4) * size
    room = _room(states + (VECTORS + parameters) * parameters)
    room[:size], room[3 * size : 4 * size], room[states:] = outputs[:size], inputs[:size], 0
    distance, sweeps = descend(
        table,
        ends,
        np.zeros(rows) if weights is None else weights,
        stages,
        max(goal.tol, RESOLVED) / 3,
        columns,
        room,
        4 * size,
        goal.lane_groups[:lanes],
        np.empty((4, lanes), np.float32),
        np.empty(slots, np.int64),
        np.zeros((slots, 8, 4)),
        np.empty((2, slots, 4)),
        room[states:].reshape(-1, parameters),
        goal.stop,
    )
    # For the states, and for the Hessian. Counting it, and not timing it, keeps runs repeatable.
    a_sweep = 3.2e-10 * slots * (size + 120) + 1e-10 * parameters**2
    return error_at(distance), 4e-5 + sweeps * a_sweep


def _packed(columns: np.ndarray) -> np.ndarray:
    padded = np.pad(columns, ((0, 0), (0, -columns.shape[1] % LANES)))
    lines = padded.reshape(len(columns), -1, LANES).swapaxes(0, 1)
    return np.concatenate([lines.real, lines.imag], axis=2).astype(np.float32).ravel()


def _room(size: int) -> np.ndarray:
    """This thread's buffer."""
    if len(getattr(_buffers, "room", ())) < size:
        _buffers.room = aligned_zeros((2 * size,), np.float32)
    return _buffers.room[:size]
