"""Circuits as two-qubit rotations, and the exact rewrites between their forms.

A row of a table is the rotation exp(-i angle (p.sigma) x (q.sigma) / 2) of two qubits, about unit
axes p and q. It costs no CNOT at angle 0, one at a quarter turn, and else two. All one-qubit gates
are pushed to the end, where each qubit has one: a unit quaternion (w, v) for w - i v.sigma. So a
row at angle 0 can be put in or taken out anywhere.

A run is a sequence of rows on one pair of qubits, which no other row interrupts.
"""

import math
from typing import Any

import numpy as np

from qnfl_qiskit.engine.jit import helper, kernel

# A row's columns. The lower qubit comes first, and a fit moves the angle only if FREE is 1.
LOW, HIGH, ANGLE, FREE, AXES, WIDTH = 0, 1, 2, 3, 4, 10
QUARTER = math.pi / 2

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

_PARALLEL = 1 - 1e-5
_PERPENDICULAR = 0.25


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def scaled(a: Vector, factor: float) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@helper
def normal(a: Vector, b: Vector) -> Vector:
    """The unit vector along a x b; if they are parallel, any that is perpendicular to a."""
    across = cross(a, b)
    if dot(across, across) < 1e-18:
        across = cross(a, (1.0, 0.0, 0.0) if a[0] * a[0] < 0.5 else (0.0, 1.0, 0.0))
    return scaled(across, 1 / math.sqrt(dot(across, across)))


@helper
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] + a[2] * b[0] + a[3] * b[1] - a[1] * b[3],
        a[0] * b[3] + a[3] * b[0] + a[1] * b[2] - a[2] * b[1],
    )


@helper
def axis_of(table: np.ndarray, row: int, side: int) -> Vector:
    at = AXES + 3 * side
    return table[row, at], table[row, at + 1], table[row, at + 2]


@helper
def _set_axis(table: np.ndarray, row: int, side: int, axis: Vector) -> None:
    at = AXES + 3 * side
    table[row, at], table[row, at + 1], table[row, at + 2] = axis


@helper
def _set_row(table: np.ndarray, row: int, angle: float, p: Vector, q: Vector) -> None:
    table[row, ANGLE] = angle
    _set_axis(table, row, 0, p)
    _set_axis(table, row, 1, q)


@helper
def _push(
    table: np.ndarray, ends: np.ndarray, after: int, qubit: float, axis: Vector, angle: float
) -> None:
    """Put a one-qubit rotation behind the row `after`, and move it to the end."""
    # An axis that is a rounding error too long would stretch all later ones, over and over.
    w, v = math.cos(angle / 2), scaled(axis, math.sin(angle / 2) / math.sqrt(dot(axis, axis)))
    gate, inverse = (w, v[0], v[1], v[2]), (w, -v[0], -v[1], -v[2])
    for row in range(after + 1, len(table)):
        for side in range(2):
            if table[row, side] == qubit:
                x, y, z = axis_of(table, row, side)
                _, x, y, z = product(product(inverse, (0.0, x, y, z)), gate)
                _set_axis(table, row, side, (x, y, z))
    at = int(qubit)
    end = product((ends[at, 0], ends[at, 1], ends[at, 2], ends[at, 3]), gate)
    ends[at, 0], ends[at, 1], ends[at, 2], ends[at, 3] = end


@helper
def _next_in_run(table: np.ndarray, row: int) -> int:
    """The next row of the run that is not idle, or -1."""
    low, high = table[row, LOW], table[row, HIGH]
    for later in range(row + 1, len(table)):
        a, b = table[later, LOW], table[later, HIGH]
        if table[later, ANGLE] != 0 and (a == low or a == high or b == low or b == high):  # noqa: SIM109
            return later if a == low and b == high else -1
    return -1


@helper
def _snap(table: np.ndarray, ends: np.ndarray, row: int, reach: float) -> None:
    """Bring the angle between 0 and a quarter turn, and onto either if that is within reach."""
    p, q = axis_of(table, row, 0), axis_of(table, row, 1)
    halves = math.floor(table[row, ANGLE] / math.pi + 0.5)
    angle = table[row, ANGLE] - halves * math.pi
    if halves & 1:  # half a turn is a Pauli gate on each qubit
        _push(table, ends, row, table[row, LOW], p, math.pi)
        _push(table, ends, row, table[row, HIGH], q, math.pi)
    size = math.fabs(angle)
    size = 0.0 if size < reach else QUARTER if size > QUARTER - reach else size
    _set_row(table, row, size, scaled(p, -1.0 if angle < 0 else 1.0), q)


@kernel
def opened(table: np.ndarray, ends: np.ndarray, reach: float) -> None:
    """Snap the angles, and write each two CNOTs in a row as two rotations that commute.

    What they cost then shows in their angles, which a descent can take to 0 one at a time.
    """
    for row in range(len(table)):
        _snap(table, ends, row, reach)
    for row in range(len(table) - 1, -1, -1):  # backwards, so that nested pairs cancel
        second = _next_in_run(table, row)
        if second < 0 or table[row, ANGLE] != QUARTER or table[second, ANGLE] != QUARTER:
            continue
        p, q = axis_of(table, row, 0), axis_of(table, row, 1)
        later_p, later_q = axis_of(table, second, 0), axis_of(table, second, 1)
        m, n = normal(p, later_p), normal(later_q, q)
        a = math.atan2(dot(cross(p, later_p), m), -dot(p, later_p))
        b = math.atan2(dot(cross(later_q, q), n), dot(q, later_q))
        _set_row(table, row, a, cross(m, p), q)
        _set_row(table, second, b, p, cross(n, q))
        _push(table, ends, second, table[row, LOW], m, -a)
        _push(table, ends, second, table[row, HIGH], n, -b)
        _snap(table, ends, row, reach)
        _snap(table, ends, second, reach)


@kernel
def closed(table: np.ndarray, ends: np.ndarray) -> Any:
    """Write runs of one or two CNOTs as quarter turns, free the others, and count the CNOTs.

    The angles must be snapped, and each row followed by an idle copy, as room. Two rotations that
    nearly commute are taken to do so.
    """
    cnots = 0
    for row in range(len(table)):
        table[row, FREE] = -1  # not yet seen
    for row in range(len(table)):
        if table[row, ANGLE] == 0 or table[row, FREE] >= 0:
            continue
        second = _next_in_run(table, row)
        other = row + 1 if second < 0 else second
        is_short = second < 0 or _next_in_run(table, second) < 0
        a, b = table[row, ANGLE], table[other, ANGLE]
        p1, q1 = axis_of(table, row, 0), axis_of(table, row, 1)
        p2, q2 = axis_of(table, other, 0), axis_of(table, other, 1)
        table[row, FREE] = table[other, FREE] = 0
        if is_short and a == QUARTER and (second < 0 or b == QUARTER):
            cnots += 1 if second < 0 else 2
        elif is_short and (second < 0 or dot(p1, p2) ** 2 + dot(q1, q2) ** 2 < _PERPENDICULAR**2):
            m, n = scaled(normal(p1, p2), -1.0), normal(q1, q2)
            _set_row(table, row, QUARTER, cross(p1, m), q1)
            _set_row(table, other, QUARTER, cross(m, p1), q1)
            _push(table, ends, other - 1, table[row, LOW], m, a)
            _push(table, ends, other - 1, table[row, HIGH], n, b)
            cnots += 2
        else:  # three CNOTs make any gate on two qubits
            member = row
            while member >= 0:
                table[member, FREE] = 1
                member = _next_in_run(table, member)
            cnots += 3
    return cnots


@kernel
def reorder(table: np.ndarray, keys: np.ndarray) -> None:
    """Sort the rows by their keys, as far as they commute."""
    for start in range(1, len(table)):
        row = start
        while row and keys[row] < keys[row - 1]:
            commute = True
            for side in range(2):
                for other in range(2):
                    if table[row, side] == table[row - 1, other]:
                        overlap = dot(axis_of(table, row, side), axis_of(table, row - 1, other))
                        commute &= math.fabs(overlap) > _PARALLEL
            if not commute:
                break
            keys[row], keys[row - 1] = keys[row - 1], keys[row]
            for at in range(WIDTH):
                table[row, at], table[row - 1, at] = table[row - 1, at], table[row, at]
            row -= 1
