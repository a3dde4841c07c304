"""The forward and reverse sweeps over a range of column blocks.

Blocks are [block, stored row, real or imaginary, lane]. Stages are taken in runs, so that a run's
tables stay in cache for all blocks, and memory does not grow with depth times dimension.
"""

import numpy as np

from qnfl_qiskit.engine.cpu import passes
from qnfl_qiskit.engine.cpu.passes import Qubit
from qnfl_qiskit.engine.cpu.tables import Factors, Tables, collect_phase_slopes, fill_tables
from qnfl_qiskit.engine.cpu.vectors import lane_count, lowest_bit, peek, poke, splat, vector_bytes
from qnfl_qiskit.engine.jit import contracted, inlined, kernel
from qnfl_qiskit.engine.stages import ROTATION, Stages


@kernel
def forward(
    stages: Stages,
    factors: Factors,
    tables: Tables,
    start: int,
    stop: int,
    columns: np.ndarray,
    states: np.ndarray,
    output: np.ndarray,
) -> None:
    """Apply the circuit to blocks `start` to `stop` of `columns`, into `states` and `output`."""
    count, run = len(stages.rotated), len(tables.rows)
    for block in range(start, stop):
        _pack(columns, block, states[block], stages, 0, 0)
    for first in range(0, count, run):
        last = min(first + run, count)
        fill_tables(stages, factors, first, last, tables)
        for block in range(start, stop):
            _advance(stages, factors.tangents, tables, first, last, states[block])
    lanes, size = lane_count(states), len(output)
    for x in range(size):
        row = tables.rows[(count - 1) % run, x] // (2 * vector_bytes(states))
        for column in range(start * lanes, min(stop * lanes, output.shape[1])):
            block, lane = divmod(column, lanes)
            at = (block * size + row) * 2 * lanes + lane
            output[x, column] = complex(peek(states, at), peek(states, at + lanes))


@kernel
def backward(
    stages: Stages,
    factors: Factors,
    tables: Tables,
    start: int,
    stop: int,
    group_size: int,
    cotangent: np.ndarray,
    states: np.ndarray,
    adjoints: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """Undo the circuit on `states`, and write the slots' gradient for each group of blocks."""
    count, run = len(stages.rotated), len(tables.rows)
    for block in range(start, stop):
        _pack(cotangent, block, adjoints[block], stages, count, factors.origins[count - 1])
    for first in range((count - 1) // run * run, -1, -run):
        last = min(first + run, count)
        fill_tables(stages, factors, first, last, tables)
        for group in range(start, stop, group_size):
            gradient = gradients[group // group_size]
            for block in range(group, min(group + group_size, stop)):
                blocks = states[block], adjoints[block]
                _retreat(stages, factors.tangents, tables, first, last, blocks, gradient)
            collect_phase_slopes(stages, first, last, tables, gradient)


@contracted
def _pack(
    matrix: np.ndarray, block: int, into: np.ndarray, stages: Stages, done: int, origin: int
) -> None:
    """Copy a block's columns to the rows in which they lie after `done` stages."""
    lanes = lane_count(into)
    x, row = 0, origin + 0
    for count in range(1, len(matrix) + 1):
        for lane in range(lanes):
            column = block * lanes + lane
            value = matrix[x, column] if column < matrix.shape[1] else 0j
            poke(into, 2 * lanes * row + lane, value.real)
            poke(into, 2 * lanes * row + lane + lanes, value.imag)
        qubit = min(lowest_bit(count), stages.places.shape[1] - 1)  # in Gray-code order
        x ^= 1 << qubit
        row ^= stages.places[done - 1, qubit] if done else 1 << qubit


@contracted
def _advance(
    stages: Stages, tangents: np.ndarray, tables: Tables, first: int, last: int, state: np.ndarray
) -> None:
    places, rows, size = stages.places, tables.rows, len(state)
    for stage in range(first, last):
        at, start = (stage - first) * size, stage * places.shape[1]
        passes.apply_phases(state, rows, tables.phases, at, size)
        left = peek(stages.rotated, stage)
        while left:
            a, left = _take_qubit(left, places, tangents, start, 1.0, state)
            if not left:
                passes.rotate_one(state, rows, at, size, a)
                break
            b, left = _take_qubit(left, places, tangents, start, 1.0, state)
            beyond_third = left & (left - 1)
            if not left or (beyond_third and not beyond_third & (beyond_third - 1)):
                passes.rotate_two(state, rows, at, size, a, b)  # four go as two and two
                continue
            c, left = _take_qubit(left, places, tangents, start, 1.0, state)
            passes.rotate_three(state, rows, at, size, a, b, c)


@contracted
def _retreat(
    stages: Stages,
    tangents: np.ndarray,
    tables: Tables,
    first: int,
    last: int,
    blocks: tuple[np.ndarray, np.ndarray],
    gradient: np.ndarray,
) -> None:
    state, adjoint = blocks
    places, rows, size = stages.places, tables.rows, len(state)
    qubits = places.shape[1]
    for stage in range(last - 1, first - 1, -1):
        at, start = (stage - first) * size, stage * qubits
        slots = (3 * stage + ROTATION) * qubits
        # Both blocks already carry this round's cosines, which each pass takes out again.
        weight = 0.5
        for qubit in range(qubits):
            weight *= 1 + peek(tangents, start + qubit) ** 2
        left = peek(stages.rotated, stage)
        while left:
            one = lowest_bit(left)
            a, left = _take_qubit(left, places, tangents, start, -1.0, state)
            if not left:
                _add(
                    gradient,
                    slots + one,
                    weight * passes.undo_one(state, adjoint, rows, at, size, a),
                )
                break
            other = lowest_bit(left)
            b, left = _take_qubit(left, places, tangents, start, -1.0, state)
            slope_a, slope_b = passes.undo_two(state, adjoint, rows, at, size, a, b)
            _add(gradient, slots + one, weight * slope_a)
            _add(gradient, slots + other, weight * slope_b)
            weight /= (1 + peek(tangents, start + one) ** 2) * (
                1 + peek(tangents, start + other) ** 2
            )
        passes.undo_phases(state, adjoint, rows, tables.phases, tables.slopes, at, size)


@inlined
def _take_qubit(
    left: int, places: np.ndarray, tangents: np.ndarray, start: int, sign: float, like: np.ndarray
) -> tuple[Qubit, int]:
    """Return the lowest qubit among the bits `left`, and the other bits."""
    qubit = lowest_bit(left)
    tangent = splat(like, sign * peek(tangents, start + qubit))
    step = peek(places, start + qubit) * 2 * vector_bytes(like)
    return (1 << qubit, step, tangent), left & (left - 1)


@inlined
def _add(array: np.ndarray, index: int, value: float) -> None:
    poke(array, index, peek(array, index) + value)
