"""The engine on the CPU: buffers, and threads over blocks of columns."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numpy.typing import DTypeLike

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.engine.cpu import kernels, tangents
from qnfl_qiskit.engine.cpu.tables import Factors, Tables, fill_factors
from qnfl_qiskit.engine.cpu.vectors import VECTOR_BYTES, vector_zeros, widest_bytes
from qnfl_qiskit.engine.stages import Stages, schedule
from qnfl_qiskit.support.limits import require_memory

_TABLE_ROWS = 2048  # of one run of stages: with their slopes, 112 kB
_GROUP_COLUMNS = 32
_MAX_GROUPS = 64
_THREAD_WORK = 1_500_000  # below which waking a thread costs more than it saves

_schedules: WeakKeyDictionary[LoweredCircuit, Stages] = WeakKeyDictionary()


class CpuEngine:
    """Applies a circuit V to fixed columns B, and differentiates through it.

    It uses numba's thread count, and gives the same bits for any count.
    """

    def __init__(
        self, circuit: LoweredCircuit, columns: np.ndarray, precision: DTypeLike = np.float64
    ) -> None:
        if circuit not in _schedules:
            _schedules[circuit] = schedule(circuit)
        self._stages = stages = _schedules[circuit]
        self._circuit, self._angles = circuit, circuit.angles
        self._columns = np.require(columns, complex, ["C", "W"])
        count, qubits = stages.places.shape
        size, width = self._columns.shape
        if size != 1 << qubits:
            raise ValueError(f"{qubits} qubits cannot act on columns of length {size}.")

        work, itemsize = sweep_work(circuit, width), np.dtype(precision).itemsize
        # Few columns would leave wide vectors empty, and little work not repay compiling for them.
        is_long = itemsize == 4 or work >= _THREAD_WORK  # float32 is for long sweeps only
        vector = widest_bytes() if is_long and width * itemsize > VECTOR_BYTES else VECTOR_BYTES
        blocks = math.ceil(width * itemsize / vector)
        # Gradients are summed by groups that the sizes alone fix, so threads change no rounding.
        groups = min(_MAX_GROUPS, max(2, width // _GROUP_COLUMNS))
        if work < _THREAD_WORK:
            groups = 1
        self._group_size = math.ceil(blocks / groups)
        groups = math.ceil(blocks / self._group_size)
        require_memory(
            8 * blocks * size * vector + 8 * (groups + 4) * stages.slot_count,
            "The exact simulation",
            "Use fewer qubits, samples or layers.",
        )
        self._states, self._adjoints = vector_zeros((2, blocks, size, 2), precision, vector)
        self._gradients = np.zeros((groups, stages.slot_count))
        self._slot_angles = np.zeros(stages.slot_count)
        self._factors = Factors(
            np.zeros(stages.slot_count, complex),
            np.zeros((count, qubits)),
            np.zeros(count, complex),
            np.zeros(count, np.int64),
        )
        threads = 1 if groups == 1 else min(groups, numba.get_num_threads())
        edges = [min(blocks, groups * i // threads * self._group_size) for i in range(threads + 1)]
        run = max(1, min(count, _TABLE_ROWS // size))
        self._shares = [
            (stages, self._factors, _new_tables(run, size, precision, vector), *share)
            for share in pairwise(edges)
        ]
        self._held: np.ndarray | None = None  # the parameters that gave the states in the buffer

    def apply(self, parameters: np.ndarray) -> "CpuSweep":
        parameters = parameters.copy()
        return CpuSweep(self, parameters, self._forward(parameters))

    def _forward(self, parameters: np.ndarray) -> np.ndarray:
        self._held = None
        fill_factors(
            self._stages, self._angles.values(parameters), self._slot_angles, self._factors
        )
        output = np.empty_like(self._columns)
        self._run(kernels.forward, self._columns, self._states, output)
        self._held = parameters
        return output

    def _vjp(self, parameters: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
        if cotangent.shape != self._columns.shape:
            raise ValueError("The cotangent must have the shape of the output.")
        if self._held is not parameters:
            self._forward(parameters)
        self._held = None  # the reverse sweep undoes the states
        self._gradients.fill(0)
        buffers = self._states, self._adjoints, self._gradients
        cotangent = np.ascontiguousarray(cotangent, complex)
        self._run(kernels.backward, self._group_size, cotangent, *buffers)
        by_slot = self._gradients[0] if len(self._gradients) == 1 else self._gradients.sum(axis=0)
        return self._angles.pull_back(parameters, by_slot[self._stages.slots])

    def _run(self, kernel: Callable[..., None], *arguments: object) -> None:
        if len(self._shares) == 1:
            kernel(*self._shares[0], *arguments)
            return
        others = [_pool(os.getpid()).submit(kernel, *s, *arguments) for s in self._shares[1:]]
        try:
            kernel(*self._shares[0], *arguments)
        finally:
            wait(others)  # also on Ctrl-C, or they would write into the next call's buffers
        for other in others:
            other.result()


class CpuSweep:
    def __init__(self, engine: CpuEngine, parameters: np.ndarray, output: np.ndarray) -> None:
        self._engine, self._parameters, self.output = engine, parameters, output

    def vjp(self, cotangent: np.ndarray) -> np.ndarray:
        return self._engine._vjp(self._parameters, cotangent)

    def jacobian(self) -> np.ndarray:
        return tangents.jacobian(self._engine._circuit, self._engine._columns, self._parameters)


def step_seconds(circuit: LoweredCircuit, columns: int) -> float:
    """About how long one step of descent takes on one core."""
    return 6e-5 + 5e-10 * sweep_work(circuit, max(columns, 4))


def sweep_work(circuit: LoweredCircuit, columns: int) -> int:
    """Gates times amplitudes, to which the time of a sweep is about proportional."""
    return len(circuit.targets) * 2**circuit.num_qubits * columns


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(_MAX_GROUPS, thread_name_prefix=f"qnfl-{process}")


def _new_tables(run: int, size: int, precision: DTypeLike, vector: int) -> Tables:
    return Tables(
        np.zeros((run, size), np.int32),
        np.zeros((run, size), np.int32),
        np.zeros((run, size, 2), precision),
        vector_zeros((run, size), precision, vector),
        np.zeros((2, size), complex),
        np.zeros((2, size)),
    )
