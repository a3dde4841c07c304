"""BFGS on a table's angles and axes, with a penalty that draws angles to 0 or a quarter turn.

A step takes microseconds, so the whole descent is compiled. It keeps the full inverse Hessian,
which copes with the penalty's kinks and with narrow valleys where a limited memory crawls.

Axes and final gates move in stereographic coordinates about their starting points, which are
singular nowhere near. The parameters are two for each axis, three for each gate, then the angles.
"""

import math
from typing import Any

import numpy as np
from numba import float32

from qnfl_qiskit.compiling.search.rotations import (
    ANGLE,
    AXES,
    FREE,
    axis_of,
    cross,
    normal,
    product,
)
from qnfl_qiskit.compiling.search.sweep import sweep
from qnfl_qiskit.engine.cpu.vectors import load, splat, store, total
from qnfl_qiskit.engine.jit import helper, inlined, kernel

# The vectors that the descent keeps, ahead of the inverse Hessian's rows.
_X, _GRADIENT, _TRIAL, _TRIAL_GRADIENT, _NEWTON, _IMAGE, _STEP, _PARTNER, VECTORS = range(9)
_STALL_STEPS = 12
_TRIALS = 10
_STRIDE = 2.0
_STEEP = 0.9
_SHARED = 0.3


@helper
def _start(
    table: np.ndarray,
    ends: np.ndarray,
    qubits: np.ndarray,
    frames: np.ndarray,
    work: np.ndarray,
    weights: np.ndarray,
    width: float,
) -> None:
    """Set each slot's frame, and the first inverse Hessian.

    Besides each parameter alone, that favours a one-qubit gate put in anywhere, which turns all
    later axes of its qubit together. `frames[slot, 4 + i]` is the turn that parameter i follows.
    """
    rows = len(table)
    for slot in range(len(qubits)):
        if slot < 2 * rows:
            qubits[slot] = table[slot >> 1, slot & 1]
            n = axis_of(table, slot >> 1, slot & 1)
            e = normal(n, n)
            f = cross(n, e)
            for i in range(3):
                frames[slot, 0, i + 1], frames[slot, 1, i + 1] = n[i], e[i]
                frames[slot, 2, i + 1], frames[slot, 4, i], frames[slot, 5, i] = f[i], -f[i], e[i]
        else:
            q = qubits[slot] = slot - 2 * rows
            for i in range(4):
                unit = 1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2), 1.0 * (i == 3)
                turned = product((ends[q, 0], ends[q, 1], ends[q, 2], ends[q, 3]), unit)
                for j in range(4):
                    frames[slot, i, j] = turned[j]
                if i:
                    frames[slot, 3 + i, i - 1] = 0.5
    for slot in range(len(qubits)):
        first, count = _parameters(slot, rows)
        own = 0.5 if slot >= 2 * rows else 1 / (1.3 - math.cos(table[slot >> 1, ANGLE]))
        shared = 0.0
        for other in range(slot + 1):
            if qubits[other] == qubits[slot]:
                shared += _SHARED
                start, number = _parameters(other, rows)
                for i in range(count):
                    for j in range(number):
                        entry = own * (other == slot and i == j)
                        for k in range(3):
                            entry += shared * frames[slot, 4 + i, k] * frames[other, 4 + j, k]
                        work[VECTORS + first + i, start + j] = entry
                        work[VECTORS + start + j, first + i] = entry
    for row in range(rows):
        at = 4 * rows + 3 * len(ends) + row
        work[_X, at] = table[row, ANGLE]
        work[VECTORS + at, at] = table[row, FREE] / (0.5 + weights[row] / width)


@inlined
def _parameters(slot: int, rows: int) -> tuple[int, int]:
    """A slot's first parameter, and how many it has."""
    return (2 * slot, 2) if slot < 2 * rows else (3 * slot - 2 * rows, 3)


@helper
def _place(x: np.ndarray, rows: int, frames: np.ndarray, units: np.ndarray) -> None:
    """Turn parameters into the slots' unit vectors."""
    for slot in range(len(units)):
        at, count = _parameters(slot, rows)
        a, b, c = 1.0 * x[at], 1.0 * x[at + 1], x[at + 2] if count == 3 else 0.0
        shrink = 1 / (1 + (a * a + b * b + c * c) / 4)
        for i in range(4):
            along = a * frames[slot, 1, i] + b * frames[slot, 2, i] + c * frames[slot, 3, i]
            units[slot, i] = (2 * shrink - 1) * frames[slot, 0, i] + shrink * along
        frames[slot, 7, 0] = shrink
    for row in range(rows):
        half = x[3 * len(units) - 2 * rows + row] / float32(2)
        units[2 * row, 0], units[2 * row + 1, 0] = math.cos(half), math.sin(half)


@helper
def _pull_back(
    x: np.ndarray,
    gradient: np.ndarray,
    frames: np.ndarray,
    units: np.ndarray,
    gradients: np.ndarray,
    scale: float,
    weights: np.ndarray,
    width: float,
) -> float:
    """Write the gradient in the parameters, the penalty's included, and return the penalty."""
    rows = len(weights)
    for slot in range(len(units)):
        at, count = _parameters(slot, rows)
        radial = a = b = c = 0.0
        for i in range(3 - count, 4):
            each = gradients[slot, i]
            radial += each * (frames[slot, 0, i] + units[slot, i]) / 2
            a, b = a + each * frames[slot, 1, i], b + each * frames[slot, 2, i]
            c += each * frames[slot, 3, i]
        factor = scale * frames[slot, 7, 0]
        gradient[at] = factor * (a - radial * x[at])
        gradient[at + 1] = factor * (b - radial * x[at + 1])
        if count == 3:
            gradient[at + 2] = factor * (c - radial * x[at + 2])
    penalty = 0.0
    for row in range(rows):
        c, s = units[2 * row, 0], units[2 * row + 1, 0]
        slope = scale * (c * gradients[2 * row + 1, 0] - s * gradients[2 * row, 0]) / 2
        if weights[row]:  # |sin a| + |sin 2a|, rounded off within the width
            c, s = c * c - s * s, 2 * c * s
            once, twice = math.sqrt(s * s + width**2), math.sqrt(4 * s * s * c * c + width**2)
            penalty += weights[row] * (once + twice)
            slope += weights[row] * s * c * (1 / once + 4 * (c * c - s * s) / twice)
        gradient[3 * len(units) - 2 * rows + row] = slope
    return penalty


@helper
def _inner(work: np.ndarray, a: int, b: int) -> float:
    size = 4 * work.shape[1]
    sums = splat(work, float32(0))
    for at in range(0, size, 32):
        sums = sums + load(work, a * size + at) * load(work, b * size + at)
    return total(sums)


@helper
def _combine(work: np.ndarray, out: int, s: float, a: int, t: float, b: int) -> None:
    """work[out] = s work[a] + t work[b]"""
    size = 4 * work.shape[1]
    first, second = splat(work, float32(s)), splat(work, float32(t))
    for at in range(0, size, 32):
        both = first * load(work, a * size + at) + second * load(work, b * size + at)
        store(work, out * size + at, both)


@helper
def _multiply(work: np.ndarray) -> None:
    """Make the last step's update of the inverse Hessian, and apply that to the new gradient."""
    size = 4 * work.shape[1]
    for row in range(0, work.shape[1], 2):
        s0, s1 = splat(work, work[_STEP, row]), splat(work, work[_STEP, row + 1])
        p0, p1 = splat(work, work[_PARTNER, row]), splat(work, work[_PARTNER, row + 1])
        sum0 = sum1 = splat(work, float32(0))
        for at in range(0, size, 32):
            step, partner = load(work, _STEP * size + at), load(work, _PARTNER * size + at)
            gradient, here = load(work, _TRIAL_GRADIENT * size + at), (VECTORS + row) * size + at
            first = load(work, here) + s0 * partner + p0 * step
            second = load(work, here + size) + s1 * partner + p1 * step
            store(work, here, first)
            store(work, here + size, second)
            sum0, sum1 = sum0 + first * gradient, sum1 + second * gradient
        work[_IMAGE, row], work[_IMAGE, row + 1] = total(sum0), total(sum1)


@helper
def _advance(work: np.ndarray, length: float) -> None:
    """Move to the trial point, which lies `length` Newton steps on; 0 for a new objective."""
    _multiply(work)
    _combine(work, _STEP, -length, _NEWTON, 0.0, _NEWTON)
    _combine(work, _GRADIENT, 1.0, _TRIAL_GRADIENT, -1.0, _GRADIENT)
    _combine(work, _PARTNER, 1.0, _IMAGE, -1.0, _NEWTON)
    curvature = _inner(work, _STEP, _GRADIENT)
    rho = 1 / curvature if curvature > 1e-20 else 0.0
    own = rho * (1 + rho * _inner(work, _PARTNER, _GRADIENT)) / 2
    _combine(work, _PARTNER, own, _STEP, -rho, _PARTNER)
    _combine(work, _NEWTON, 1.0, _IMAGE, _inner(work, _PARTNER, _TRIAL_GRADIENT), _STEP)
    _combine(work, _NEWTON, 1.0, _NEWTON, _inner(work, _STEP, _TRIAL_GRADIENT), _PARTNER)
    _combine(work, _X, 1.0, _TRIAL, 0.0, _TRIAL)
    _combine(work, _GRADIENT, 1.0, _TRIAL_GRADIENT, 0.0, _TRIAL)


@kernel
def descend(
    table: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    stages: np.ndarray,
    goal: float,
    columns: int,
    tape: np.ndarray,
    size: int,
    groups: np.ndarray,
    sums: np.ndarray,
    qubits: np.ndarray,
    frames: np.ndarray,
    slots: np.ndarray,
    work: np.ndarray,
    stop: np.ndarray,
) -> Any:
    """Move the table and its final gates. Return the mean squared distance, and the sweeps made.

    A stage is the penalty's width, the most steps, and the share of the objective by which twelve
    steps must lower it. `frames` and `work` come zeroed. Another thread may set `stop[0]`.
    """
    rows, units, gradients = len(table), slots[0], slots[1]
    _start(table, ends, qubits, frames, work, weights, stages[0, 0])
    sweeps, distance = 0, 2.0
    for stage in range(len(stages)):
        value = mark = math.inf
        for step in range(int(stages[stage, 1]) + 1):
            slope = _inner(work, _NEWTON, _GRADIENT)
            length, is_shortened, is_lower = 1.0 * (step > 0), step == 0, False
            if step:  # no long strides, which would leave the start's basin for no reason
                length = min(1.0, _STRIDE / math.sqrt(_inner(work, _NEWTON, _NEWTON)))
            for trial in range(_TRIALS):
                _combine(work, _TRIAL, 1.0, _X, -length, _NEWTON)
                _place(work[_TRIAL], rows, frames, units)
                reached = sweep(tape, size, groups, sums, qubits, rows, units, gradients) / columns
                objective = reached + _pull_back(
                    work[_TRIAL], work[_TRIAL_GRADIENT], frames, units, gradients,
                    2 / columns, weights, stages[stage, 0]
                )  # fmt: skip
                sweeps += 1
                is_lower = objective < value - 1e-4 * length * slope
                if not is_lower:
                    shrink = length * slope / (2 * (objective - value + length * slope))
                    length, is_shortened = length * (shrink if 0.1 < shrink < 0.6 else 0.1), True
                elif (
                    is_shortened
                    or trial > 2
                    or _inner(work, _NEWTON, _TRIAL_GRADIENT) < _STEEP * slope
                ):
                    break
                else:
                    length *= 3
            if not is_lower:
                break
            _advance(work, length)
            value, distance = objective, reached
            if value <= goal or stop[0]:
                break
            if step % _STALL_STEPS == 0:
                if mark - value < stages[stage, 2] * value:
                    break
                mark = value
    _place(work[_X], rows, frames, units)
    for slot in range(len(units)):
        for i in range(4):
            if slot >= 2 * rows:
                ends[slot - 2 * rows, i] = units[slot, i]
            elif i:
                table[slot >> 1, AXES + 3 * (slot & 1) + i - 1] = units[slot, i]
            elif table[slot >> 1, FREE]:
                table[slot >> 1, ANGLE] = work[_X, 4 * rows + 3 * len(ends) + (slot >> 1)]
    return distance, sweeps
