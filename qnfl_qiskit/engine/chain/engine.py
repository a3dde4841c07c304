"""The engine for a line: each pair's moves and buffers, and threads over the pairs."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from qnfl_qiskit.data.chain.mps import MatrixProductState
from qnfl_qiskit.engine.chain import kernels
from qnfl_qiskit.engine.chain.kernels import BLOCK_CHUNKS
from qnfl_qiskit.engine.chain.route import BLOCK, INPUT, Route
from qnfl_qiskit.engine.cpu.vectors import vector_zeros, widest_bytes
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.threads import on_threads

BOND_STEP = 4  # bonds are padded to a multiple of this or of twice this, so cutting finer is a loss

_RESCALED_QUBITS = 8
_SECONDS_PER_PRODUCT = 5e-10  # of two numbers, there and back
_THREAD_SECONDS = 2e-3  # below which starting threads costs more than it saves


class _Program(NamedTuple):
    """One pair's moves, with the chunks that its tape and its largest front take."""

    moves: np.ndarray
    matrices: np.ndarray
    tape: int
    front: int
    products: int


class ChainEngine:
    """The overlaps <output|V|input> of fixed pairs, for a circuit V that is given by its blocks.

    It serves one caller at a time, and gives the same bits on any number of threads.
    """

    def __init__(
        self,
        route: Route,
        inputs: Sequence[MatrixProductState],
        outputs: Sequence[MatrixProductState],
    ) -> None:
        self._entries = route.entries
        self._programs = [_program(route, *pair) for pair in zip(inputs, outputs, strict=True)]
        self.seconds = _SECONDS_PER_PRODUCT * sum(each.products for each in self._programs)
        """About how much CPU time `derivatives` takes."""

    def log_fidelities(self, blocks: np.ndarray) -> np.ndarray:
        """Return log |overlap|^2 for each pair."""
        return self._run(blocks, np.empty((len(self._programs), 0, 16), complex))

    def derivatives(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those, and for each pair the E by which it changes as Re sum(E * d blocks)."""
        slopes = np.empty((len(self._programs), len(blocks), 16), complex)
        return self._run(blocks, slopes), slopes.reshape(-1, *blocks.shape)

    def _run(self, blocks: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        flat, logs = np.ascontiguousarray(blocks, complex).reshape(-1, 16), np.empty(len(slopes))
        waiting = iter(range(len(logs)))

        def work(buffers: tuple[np.ndarray, np.ndarray]) -> None:
            for pair in waiting:
                moves, matrices, *_ = self._programs[pair]
                given = moves, matrices, flat, self._entries
                logs[pair] = kernels.sweep(*given, *buffers, slopes[pair])

        on_threads(work, self._buffers)
        return logs

    @cached_property
    def _buffers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """A tape and two adjoints for each thread."""
        programs = self._programs
        threads = (
            min(len(programs), numba.get_num_threads()) if self.seconds > _THREAD_SECONDS else 1
        )
        tape, front = max(each.tape for each in programs), max(each.front for each in programs)
        require_memory(
            threads * (tape + 2 * front) * 2 * widest_bytes(),
            "The exact simulation",
            "Use fewer layers, less entangled states, or fewer threads (NUMBA_NUM_THREADS).",
        )
        return [(_chunks(tape), _chunks(2 * front)) for _ in range(threads)]


def _program(route: Route, given: MatrixProductState, wanted: MatrixProductState) -> _Program:
    moves, stored, used, lanes = [], [], 0, _lanes()
    columns = route.kinds.tolist(), route.items.tolist(), route.wires.tolist()
    low = bond = 1  # the dimensions of the input's and the output's bond
    for kind, item, (before, closes, opens, after) in zip(*columns, strict=True):
        chunks = -(-bond // lanes)
        if kind == BLOCK:
            shape = low << before, 1 << closes, 1 << opens, chunks << after, 0
            parts = [np.empty((BLOCK_CHUNKS, 2, lanes))] * 2
        elif kind == INPUT:
            tensor = given.tensors[item]
            low = tensor.shape[2]
            matrix = tensor.transpose(2, 0, 1) if closes else tensor.transpose(2, 1, 0)
            matrix = matrix.reshape(low << opens, -1)
            shape = 1, matrix.shape[1], len(matrix), chunks << after, 0
            parts = [_chunked(matrix), _chunked(matrix.T)]
        else:
            matrix = _on_bond(wanted.tensors[item].conj(), bool(closes))
            bond = wanted.tensors[item].shape[2]
            shape = low << before, len(matrix), matrix.shape[1], 0, 1
            parts = [_chunked(matrix), _chunked(matrix.T)]
        size = (low << before + opens + after) * -(-bond // lanes)
        is_rescaled = shape[-1] and item % _RESCALED_QUBITS == _RESCALED_QUBITS - 1
        places = used, used + len(parts[0])
        moves.append((*shape, *places, item if kind == BLOCK else -1, 0, size, size * is_rescaled))
        stored += parts
        used = places[1] + len(parts[1])
    table = np.array(moves)
    sizes = table[:, kernels.RESULT].copy()
    tape = _lay_out_tape(table, sizes)
    matrices = _chunks(used)
    np.concatenate(stored, out=matrices.view(float))
    products = lanes * int(sizes @ table[:, kernels.CLOSED])
    return _Program(table, matrices, tape, int(sizes.max()), products)


def _lay_out_tape(moves: np.ndarray, sizes: np.ndarray) -> int:
    """Fronts after a move on the bond stay. Those between two such moves share one space."""
    is_kept = moves[:, kernels.ON_BOND] == 1
    kept, passing = np.cumsum(sizes * is_kept), np.cumsum(sizes * ~is_kept)
    passing -= np.maximum.accumulate(passing * is_kept)
    ends = 1 + np.where(is_kept, passing.max() + kept, passing)
    moves[:, kernels.RESULT] = ends - sizes
    moves[1:, kernels.SOURCE] = moves[:-1, kernels.RESULT]
    return int(ends.max())


def _on_bond(tensor: np.ndarray, closes: bool) -> np.ndarray:
    """The matrix from the left bond to the right one, with the qubit's wire before one of them."""
    (left, _, right), lanes = tensor.shape, _lanes()
    if closes:
        matrix = np.zeros((2, left + -left % lanes, right), complex)
        matrix[:, :left] = tensor.swapaxes(0, 1)
        return matrix.reshape(-1, right)
    matrix = np.zeros((left, 2, right + -right % lanes), complex)
    matrix[:, :, :right] = tensor
    return matrix.reshape(left, -1)


def _chunked(matrix: np.ndarray) -> np.ndarray:
    (rows, columns), lanes = matrix.shape, _lanes()
    padded = np.zeros((rows, columns + -columns % lanes), complex)
    padded[:, :columns] = matrix
    return padded.view(float).reshape(-1, lanes, 2).mT


def _chunks(count: int) -> np.ndarray:
    return vector_zeros((count, 2), float, widest_bytes())


def _lanes() -> int:
    return widest_bytes() // 8
