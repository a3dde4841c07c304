"""Passes over one block of columns, which stays in the first-level cache.

A block has a row per basis state: a vector of real parts, then a vector of imaginary parts, with
a lane per column. `rows[at + x]` is the byte offset of basis state x, and `steps` the offset that
flipping a qubit changes it by, under exclusive or. A rotation is [[1, -t], [t, 1]]: two
multiply-adds, with its cosine left to the next phases.
"""

from typing import Any

import numpy as np

from qnfl_qiskit.engine.cpu.vectors import load, peek, splat, store, total, vector_bytes
from qnfl_qiskit.engine.jit import inlined

Vector = Any
Qubit = tuple[int, int, Vector]  # its bit, its step and its tangent


@inlined
def apply_phases(
    state: np.ndarray, rows: np.ndarray, phases: np.ndarray, at: int, size: int
) -> None:
    width = vector_bytes(state)
    for x in range(at, at + size):
        row = peek(rows, x)
        cos, sin = splat(state, peek(phases, 2 * x)), splat(state, peek(phases, 2 * x + 1))
        real, imag = load(state, row), load(state, row + width)
        store(state, row, cos * real - sin * imag)
        store(state, row + width, cos * imag + sin * real)


@inlined
def undo_phases(
    state: np.ndarray,
    adjoint: np.ndarray,
    rows: np.ndarray,
    phases: np.ndarray,
    slopes: np.ndarray,
    at: int,
    size: int,
) -> None:
    """Undo the phases on both blocks, and add the derivative by each row's phase to `slopes`."""
    width = vector_bytes(state)
    for x in range(at, at + size):
        row = peek(rows, x)
        cos, sin = splat(state, peek(phases, 2 * x)), splat(state, peek(phases, 2 * x + 1))
        real, imag = load(state, row), load(state, row + width)
        adjoint_real, adjoint_imag = load(adjoint, row), load(adjoint, row + width)
        slope = load(slopes, x * width) + adjoint_imag * real - adjoint_real * imag
        store(slopes, x * width, slope)
        store(state, row, cos * real + sin * imag)
        store(state, row + width, cos * imag - sin * real)
        store(adjoint, row, cos * adjoint_real + sin * adjoint_imag)
        store(adjoint, row + width, cos * adjoint_imag - sin * adjoint_real)


@inlined
def rotate_one(state: np.ndarray, rows: np.ndarray, at: int, size: int, a: Qubit) -> None:
    x = 0
    while x < size:
        for part in (0, vector_bytes(state)):
            low = peek(rows, at + x)
            high = low ^ a[1]
            new_low, new_high = _turn(load(state, low + part), load(state, high + part), a[2])
            store(state, low + part, new_low)
            store(state, high + part, new_high)
        x = _next_without(x, a[0])


@inlined
def rotate_two(state: np.ndarray, rows: np.ndarray, at: int, size: int, a: Qubit, b: Qubit) -> None:
    x = 0
    while x < size:
        square = _square(peek(rows, at + x), a, b)
        for part in (0, vector_bytes(state)):
            _store_four(state, square, part, _turn_four(_load_four(state, square, part), a, b))
        x = _next_without(x, a[0] | b[0])


@inlined
def rotate_three(
    state: np.ndarray, rows: np.ndarray, at: int, size: int, a: Qubit, b: Qubit, c: Qubit
) -> None:
    x = 0
    while x < size:
        row = peek(rows, at + x)
        low_square, high_square = _square(row, a, b), _square(row ^ c[1], a, b)
        for part in (0, vector_bytes(state)):
            low = _turn_four(_load_four(state, low_square, part), a, b)
            high = _turn_four(_load_four(state, high_square, part), a, b)
            low0, high0 = _turn(low[0], high[0], c[2])
            low1, high1 = _turn(low[1], high[1], c[2])
            low2, high2 = _turn(low[2], high[2], c[2])
            low3, high3 = _turn(low[3], high[3], c[2])
            _store_four(state, low_square, part, (low0, low1, low2, low3))
            _store_four(state, high_square, part, (high0, high1, high2, high3))
        x = _next_without(x, a[0] | b[0] | c[0])


@inlined
def undo_one(
    state: np.ndarray, adjoint: np.ndarray, rows: np.ndarray, at: int, size: int, a: Qubit
) -> float:
    """Rotate both blocks, and return the derivative by the half angle, at the scale on entry."""
    rising = falling = splat(state, 0.0)
    x = 0
    while x < size:
        for part in (0, vector_bytes(state)):
            low = peek(rows, at + x)
            high = (low ^ a[1]) + part
            low += part
            s0, s1 = load(state, low), load(state, high)
            g0, g1 = load(adjoint, low), load(adjoint, high)
            rising, falling = rising + g1 * s0, falling + g0 * s1
            s0, s1 = _turn(s0, s1, a[2])
            g0, g1 = _turn(g0, g1, a[2])
            store(state, low, s0)
            store(state, high, s1)
            store(adjoint, low, g0)
            store(adjoint, high, g1)
        x = _next_without(x, a[0])
    return total(rising - falling)


@inlined
def undo_two(
    state: np.ndarray, adjoint: np.ndarray, rows: np.ndarray, at: int, size: int, a: Qubit, b: Qubit
) -> tuple[float, float]:
    """As `undo_one`, for two qubits."""
    rising_a = falling_a = rising_b = falling_b = splat(state, 0.0)
    x = 0
    while x < size:
        square = _square(peek(rows, at + x), a, b)
        for part in (0, vector_bytes(state)):
            s, g = _load_four(state, square, part), _load_four(adjoint, square, part)
            rising_a = rising_a + g[1] * s[0] + g[3] * s[2]
            falling_a = falling_a + g[0] * s[1] + g[2] * s[3]
            rising_b = rising_b + g[2] * s[0] + g[3] * s[1]
            falling_b = falling_b + g[0] * s[2] + g[1] * s[3]
            _store_four(state, square, part, _turn_four(s, a, b))
            _store_four(adjoint, square, part, _turn_four(g, a, b))
        x = _next_without(x, a[0] | b[0])
    return total(rising_a - falling_a), total(rising_b - falling_b)


@inlined
def _next_without(x: int, bits: int) -> int:
    """The next number after x in which none of `bits` is set."""
    return ((x | bits) + 1) & ~bits


@inlined
def _square(row: int, a: Qubit, b: Qubit) -> tuple[int, int, int, int]:
    return row ^ 0, row ^ a[1], row ^ b[1], row ^ a[1] ^ b[1]


@inlined
def _turn(low: Vector, high: Vector, tangent: Vector) -> tuple[Vector, Vector]:
    return low - tangent * high, high + tangent * low


@inlined
def _turn_four(v: tuple[Vector, ...], a: Qubit, b: Qubit) -> tuple[Vector, ...]:
    v0, v1 = _turn(v[0], v[1], a[2])
    v2, v3 = _turn(v[2], v[3], a[2])
    v0, v2 = _turn(v0, v2, b[2])
    v1, v3 = _turn(v1, v3, b[2])
    return v0, v1, v2, v3


@inlined
def _load_four(block: np.ndarray, rows: tuple[int, ...], part: int) -> tuple[Vector, ...]:
    return (
        load(block, rows[0] + part),
        load(block, rows[1] + part),
        load(block, rows[2] + part),
        load(block, rows[3] + part),
    )


@inlined
def _store_four(block: np.ndarray, rows: tuple[int, ...], part: int, v: tuple[Vector, ...]) -> None:
    store(block, rows[0] + part, v[0])
    store(block, rows[1] + part, v[1])
    store(block, rows[2] + part, v[2])
    store(block, rows[3] + part, v[3])
