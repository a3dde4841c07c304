"""The sweep along the line for one pair of states, and the sweep back.

Every array is a row of chunks, and a chunk is a vector of real parts and one of imaginary parts, as
in the dense engine. The output's bond is the front's last index, padded with zeros to whole chunks.
So each move is a matrix product with one factor read by chunks, and the other number by number.
"""

from typing import Any

import numpy as np

from qnfl_qiskit.engine.cpu.vectors import (
    lane_count,
    load,
    peek,
    poke,
    splat,
    store,
    total,
    vector_bytes,
)
from qnfl_qiskit.engine.jit import contracted, inlined, kernel

# A move's columns; places count in chunks. A matrix of OPENED rows takes a front of the shape
# [BATCH, CLOSED, CHUNKS]. One ON_BOND has OPENED columns, and takes BATCH rows of CLOSED numbers.
BATCH, CLOSED, OPENED, CHUNKS, ON_BOND = range(5)
MATRIX, TRANSPOSED = range(5, 7)  # places among the matrices
BLOCK = 7  # the block that the matrix comes from, or -1
SOURCE, RESULT = range(8, 10)  # places on the tape
RESCALE = 10  # the result's size if it is rescaled, or 0
BLOCK_CHUNKS = 8  # the most that a block's matrix takes

Pair = tuple[Any, Any]  # real and imaginary parts


@kernel
def sweep(
    moves: np.ndarray,
    matrices: np.ndarray,
    blocks: np.ndarray,
    entries: np.ndarray,
    tape: np.ndarray,
    adjoints: np.ndarray,
    slopes: np.ndarray,
) -> float:
    """Return log |z|^2 of the overlap z, and write 2 d(log z)/d(blocks) if `slopes` has room."""
    scales, log_scale, lanes = np.ones(len(moves)), 0.0, lane_count(tape)
    _start_with(tape, 1 + 0j)
    for step in range(len(moves)):
        move = moves[step]
        if move[BLOCK] >= 0:
            _pack_block(move, blocks[move[BLOCK]], entries[move[BLOCK]], matrices)
        _apply(move, False, matrices, tape, move[SOURCE], tape, move[RESULT])
        if move[RESCALE]:
            scales[step] = _rescale(tape, move[RESULT], move[RESCALE], 0.0)
            log_scale -= np.log(scales[step])
    end = 2 * lanes * moves[-1, RESULT]
    overlap = complex(peek(tape, end), peek(tape, end + lanes))
    if len(slopes):
        _start_with(adjoints, 2 * overlap.conjugate() * (1 / max(abs(overlap) ** 2, 1e-300)))
        _sweep_back(moves, matrices, entries, tape, adjoints, scales, slopes)
    return 2 * (np.log(abs(overlap)) + log_scale)


@contracted
def _sweep_back(
    moves: np.ndarray,
    matrices: np.ndarray,
    entries: np.ndarray,
    tape: np.ndarray,
    adjoints: np.ndarray,
    scales: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """The tape keeps the front only after a move on the bond. The cheap moves are made again."""
    here, there, is_stale = 0, len(adjoints) // 2, False
    for step in range(len(moves) - 1, -1, -1):
        move = moves[step]
        if move[RESCALE]:
            _rescale(adjoints, here, move[RESCALE], scales[step])
        is_stale = is_stale or move[ON_BOND] != 0
        if move[BLOCK] >= 0:
            if is_stale:
                first = step
                while first and not moves[first - 1, ON_BOND]:
                    first -= 1
                for again in range(first, step):
                    done = moves[again]
                    _apply(done, False, matrices, tape, done[SOURCE], tape, done[RESULT])
                is_stale = False
            _outer(move, adjoints, here, tape, entries[move[BLOCK]], slopes[move[BLOCK]])
        _apply(move, True, matrices, adjoints, here, adjoints, there)
        here, there = there, here


@contracted
def _apply(
    move: np.ndarray,
    is_back: bool,
    matrices: np.ndarray,
    source: np.ndarray,
    start: int,
    result: np.ndarray,
    place: int,
) -> None:
    closed, opened, matrix = move[CLOSED], move[OPENED], move[MATRIX]
    if is_back:
        closed, opened, matrix = opened, closed, move[TRANSPOSED]
    if move[ON_BOND]:
        shape = (1, move[BATCH], closed, -(-opened // lane_count(result)))
        _products(shape, source, start, matrices, matrix, result, place)
    else:
        shape = (move[BATCH], opened, closed, move[CHUNKS])
        _products(shape, matrices, matrix, source, start, result, place)


@inlined
def _products(
    shape: tuple[int, int, int, int],
    a: np.ndarray,
    a_at: int,
    b: np.ndarray,
    b_at: int,
    c: np.ndarray,
    c_at: int,
) -> None:
    """C[j] = A B[j], for `shape` of j, A's rows, A's columns and B's chunks. Four rows at once."""
    batch, rows, inner, chunks = shape
    lanes, chunk = lane_count(c), 2 * vector_bytes(c)
    a_row, row = 2 * lanes * ((inner + lanes - 1) // lanes), chunks * chunk
    zero = splat(c, 0.0), splat(c, 0.0)
    for j in range(batch):
        b_start, c_start = b_at * chunk + j * inner * row, c_at * chunk + j * rows * row
        for i in range(0, rows - 3, 4):
            first = 2 * lanes * a_at + i * a_row
            for at in range(0, row, chunk):
                c0 = c1 = c2 = c3 = zero
                for k in range(inner):
                    x, place = _load(b, b_start + k * row + at), first + k + (k & -lanes)
                    c0 = _plus_product(c0, _splat(a, place), x)
                    c1 = _plus_product(c1, _splat(a, place + a_row), x)
                    c2 = _plus_product(c2, _splat(a, place + 2 * a_row), x)
                    c3 = _plus_product(c3, _splat(a, place + 3 * a_row), x)
                to = c_start + i * row + at
                _store(c, to, c0)
                _store(c, to + row, c1)
                _store(c, to + 2 * row, c2)
                _store(c, to + 3 * row, c3)
        for i in range(rows & -4, rows):
            first = 2 * lanes * a_at + i * a_row
            for at in range(0, row, chunk):
                c0 = zero
                for k in range(inner):
                    x = _load(b, b_start + k * row + at)
                    c0 = _plus_product(c0, _splat(a, first + k + (k & -lanes)), x)
                _store(c, c_start + i * row + at, c0)


@contracted
def _outer(
    move: np.ndarray,
    adjoints: np.ndarray,
    here: int,
    tape: np.ndarray,
    entries: np.ndarray,
    slope: np.ndarray,
) -> None:
    """Write the derivative by a block's matrix, two rows and two columns at once."""
    chunk = 2 * vector_bytes(tape)
    batch, closed, opened, row = move[BATCH], move[CLOSED], move[OPENED], move[CHUNKS] * chunk
    for i in range(0, opened, 2):
        for k in range(0, closed, 2):
            c0 = c1 = c2 = c3 = splat(tape, 0.0), splat(tape, 0.0)
            for j in range(batch):
                above = here * chunk + (j * opened + i) * row
                below = move[SOURCE] * chunk + (j * closed + k) * row
                for at in range(0, row, chunk):
                    a0, a1 = _load(adjoints, above + at), _load(adjoints, above + row + at)
                    x = _load(tape, below + at)
                    c0, c2 = _plus_product(c0, a0, x), _plus_product(c2, a1, x)
                    x = _load(tape, below + row + at)
                    c1, c3 = _plus_product(c1, a0, x), _plus_product(c3, a1, x)
            entry = i * closed + k
            slope[entries[entry]], slope[entries[entry + 1]] = _total(c0), _total(c1)
            entry += closed
            slope[entries[entry]], slope[entries[entry + 1]] = _total(c2), _total(c3)


@inlined
def _pack_block(
    move: np.ndarray, block: np.ndarray, entries: np.ndarray, matrices: np.ndarray
) -> None:
    closed, opened, lanes = move[CLOSED], move[OPENED], lane_count(matrices)
    for i in range(opened):
        for k in range(closed):
            value = block[entries[i * closed + k]]
            _put(matrices, move[MATRIX], i * max(closed, lanes) + k, value)
            _put(matrices, move[TRANSPOSED], k * max(opened, lanes) + i, value)


@contracted
def _rescale(array: np.ndarray, start: int, chunks: int, scale: float) -> float:
    """Multiply by `scale`, or if that is 0 by what gives the norm 1, so that nothing underflows."""
    numbers = range(2 * lane_count(array) * start, 2 * lane_count(array) * (start + chunks))
    if scale == 0:
        squares = 1e-300
        for number in numbers:
            squares += peek(array, number) * peek(array, number)
        scale = 1 / np.sqrt(squares)
    for number in numbers:
        poke(array, number, peek(array, number) * scale)
    return scale


@inlined
def _plus_product(c: Pair, a: Pair, b: Pair) -> Pair:
    return c[0] + a[0] * b[0] - a[1] * b[1], c[1] + a[0] * b[1] + a[1] * b[0]


@inlined
def _load(array: np.ndarray, offset: int) -> Pair:
    return load(array, offset), load(array, offset + vector_bytes(array))


@inlined
def _store(array: np.ndarray, offset: int, value: Pair) -> None:
    store(array, offset, value[0])
    store(array, offset + vector_bytes(array), value[1])


@inlined
def _splat(array: np.ndarray, place: int) -> Pair:
    return splat(array, peek(array, place)), splat(array, peek(array, place + lane_count(array)))


@inlined
def _total(value: Pair) -> complex:
    return complex(total(value[0]), total(value[1]))


@inlined
def _put(array: np.ndarray, start: int, index: int, value: complex) -> None:
    lanes = lane_count(array)
    place = 2 * lanes * start + index + (index & -lanes)
    poke(array, place, value.real)
    poke(array, place + lanes, value.imag)


@inlined
def _start_with(array: np.ndarray, value: complex) -> None:
    """Make the first chunk this one number."""
    _store(array, 0, (splat(array, 0.0), splat(array, 0.0)))
    _put(array, 0, 0, value)
