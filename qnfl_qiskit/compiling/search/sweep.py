"""A table's distance from the wanted outputs and its gradient, eight columns at a time.

States lie on one float32 tape, at offsets in bytes. A line of 64 bytes holds one amplitude of
eight columns, real parts first; further columns follow as if they were higher qubits.
"""

from typing import Any

import numpy as np
from numba import float32

from qnfl_qiskit.compiling.search.rotations import Quaternion
from qnfl_qiskit.engine.cpu.vectors import load, splat, store, total
from qnfl_qiskit.engine.jit import helper, inlined

LANES = 8
LINE = 64

_IMAGINARY = LINE // 2


@inlined
def _pair(tape: np.ndarray, at: int, step: int) -> Any:
    """The two amplitudes that a qubit's gate mixes."""
    upper = at + step
    return (
        load(tape, at),
        load(tape, at + _IMAGINARY),
        load(tape, upper),
        load(tape, upper + _IMAGINARY),
    )


@inlined
def _put(tape: np.ndarray, at: int, step: int, pair: Any) -> None:
    store(tape, at, pair[0])
    store(tape, at + _IMAGINARY, pair[1])
    store(tape, at + step, pair[2])
    store(tape, at + step + _IMAGINARY, pair[3])


@inlined
def _spread(tape: np.ndarray, units: np.ndarray, slot: int, factor: float) -> Any:
    return (
        splat(tape, float32(factor * units[slot, 1])),
        splat(tape, float32(factor * units[slot, 2])),
        splat(tape, float32(factor * units[slot, 3])),
    )


@inlined
def _pauli(tape: np.ndarray, size: int, step: int, out: int, state: int, axis: Any) -> None:
    """out = (axis.sigma) state"""
    x, y, z = axis
    at = 0
    while at < size:
        ar, ai, br, bi = _pair(tape, state + at, step)
        a = z * ar + x * br + y * bi, z * ai + x * bi - y * br
        _put(tape, out + at, step, (a[0], a[1], x * ar - y * ai - z * br, x * ai + y * ar - z * bi))
        at = (at + step + LINE) & ~step


@inlined
def _turn(
    tape: np.ndarray, size: int, step: int, out: int, state: int, other: int, w: float, axis: Any
) -> None:
    """out = w state - i (axis.sigma) other"""
    c, (x, y, z) = splat(tape, float32(w)), axis
    at = 0
    while at < size:
        ar, ai, br, bi = _pair(tape, other + at, step)
        old = _pair(tape, state + at, step)
        new = (
            c * old[0] + z * ai + x * bi - y * br,
            c * old[1] - z * ar - x * br - y * bi,
            c * old[2] + x * ai + y * ar - z * bi,
            c * old[3] - x * ar + y * ai + z * br,
        )
        _put(tape, out + at, step, new)
        at = (at + step + LINE) & ~step


@inlined
def _moments(tape: np.ndarray, size: int, step: int, bra: int, ket: int) -> Quaternion:
    """Re <bra|ket> and Im <bra|sigma|ket>: the gradient of `_turn` in w and in the axis."""
    w = x = y = z = splat(tape, float32(0))
    at = 0
    while at < size:
        cr, ci, dr, di = _pair(tape, bra + at, step)
        ar, ai, br, bi = _pair(tape, ket + at, step)
        w = w + (cr * ar + ci * ai + dr * br + di * bi)
        x = x + (cr * bi - ci * br + dr * ai - di * ar)
        y = y + (dr * ar + di * ai - cr * br - ci * bi)
        z = z + (cr * ai - ci * ar - dr * bi + di * br)
        at = (at + step + LINE) & ~step
    return total(w), total(x), total(y), total(z)


@helper
def _residual(
    tape: np.ndarray, size: int, out: int, made: int, groups: np.ndarray, sums: np.ndarray
) -> float:
    """Write made - wanted, with the best phase for each group, and return its squared norm.

    The wanted outputs lie at the tape's start. `sums` is room for four numbers a column.
    """
    columns = len(groups)
    height, row = size * LANES // columns, 4 * columns
    zero = splat(tape, float32(0))
    for chunk in range(columns // LANES):
        real = imaginary = zero
        for at in range(chunk * height, (chunk + 1) * height, LINE):
            wr, wi, mr, mi = _pair(tape, at, made)
            real, imaginary = real + (wr * mr + wi * mi), imaginary + (wr * mi - wi * mr)
        store(sums, 32 * chunk, real)
        store(sums, 32 * chunk + row, imaginary)
    for column in range(columns):  # a group's number is that of its first column
        sums[2, column] = sums[3, column] = 0
        sums[2, groups[column]] += sums[0, column]
        sums[3, groups[column]] += sums[1, column]
    for column in range(columns):
        a, b = sums[2, groups[column]] + 1e-20, sums[3, groups[column]] + 0.0
        scale = 1 / np.sqrt(a * a + b * b)
        sums[0, column], sums[1, column] = a * scale, b * scale
    squares = zero
    for chunk in range(columns // LANES):
        c, s = load(sums, 32 * chunk), load(sums, 32 * chunk + row)
        for at in range(chunk * height, (chunk + 1) * height, LINE):
            wr, wi, mr, mi = _pair(tape, at, made)
            real, imaginary = mr - c * wr + s * wi, mi - c * wi - s * wr
            store(tape, out + at, real)
            store(tape, out + at + _IMAGINARY, imaginary)
            squares = squares + (real * real + imaginary * imaginary)
    return total(squares)


@helper
def sweep(
    tape: np.ndarray,
    size: int,
    groups: np.ndarray,
    sums: np.ndarray,
    qubits: np.ndarray,
    rows: int,
    units: np.ndarray,
    gradients: np.ndarray,
) -> float:
    """Return the squared distance, and write half its gradient in `units`.

    Slots 2j and 2j + 1 are the axes of row j, with the cosine and sine of half its angle as their
    first entries, and the last slots are the final gates. The tape holds states of `size` bytes:
    the wanted outputs, two spare ones, the inputs, and one for each slot.
    """
    cotangent, spare, state = size, 2 * size, 3 * size
    for slot in range(len(qubits)):
        step = LINE << qubits[slot]
        if slot < 2 * rows and not slot & 1:
            _pauli(tape, size, step, state + size, state, _spread(tape, units, slot, 1.0))
        else:
            back = 1 if slot < 2 * rows else 0  # a row's state and cosine are with its first axis
            axis = _spread(tape, units, slot, units[slot, 0] if back else 1.0)
            w = units[slot - back, 0]
            _turn(tape, size, step, state + size, state - back * size, state, w, axis)
        state += size
    distance = _residual(tape, size, cotangent, state, groups, sums)
    for slot in range(len(qubits) - 1, -1, -1):
        step, state = LINE << qubits[slot], state - size
        if slot >= 2 * rows:
            w, x, y, z = _moments(tape, size, step, cotangent, state)
            axis = _spread(tape, units, slot, -1.0)
            _turn(tape, size, step, cotangent, cotangent, cotangent, units[slot, 0], axis)
        elif slot & 1:
            _, x, y, z = _moments(tape, size, step, cotangent, state)
            w = x * units[slot, 1] + y * units[slot, 2] + z * units[slot, 3]
            x, y, z = x * units[slot, 0], y * units[slot, 0], z * units[slot, 0]
            _pauli(tape, size, step, spare, cotangent, _spread(tape, units, slot, 1.0))
        else:
            sine = units[slot + 1, 0]
            w = _moments(tape, size, step, cotangent, state)[0]
            _, x, y, z = _moments(tape, size, step, spare, state)
            x, y, z = x * sine, y * sine, z * sine
            axis = _spread(tape, units, slot, -sine)
            _turn(tape, size, step, cotangent, cotangent, spare, units[slot, 0], axis)
        gradients[slot, 0], gradients[slot, 1], gradients[slot, 2], gradients[slot, 3] = w, x, y, z
    return distance
