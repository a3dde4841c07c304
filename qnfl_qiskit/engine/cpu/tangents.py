"""The exact Jacobian of a circuit's outputs, by carrying a tangent for each parameter forwards."""

from itertools import pairwise

import numpy as np

from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.engine.jit import contracted, kernel

_LANES = 32  # the state and its tangents that travel together, so that they stay in the cache


def jacobian(circuit: LoweredCircuit, columns: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Return the derivatives of V B, indexed [parameter, column, row].

    A deep circuit is cut into stretches, and a matrix product takes each one's tangents to the end.
    """
    angles = circuit.angles.values(parameters)
    positions, owners, weights = circuit.angles.derivatives(parameters)
    size, count = len(columns), len(circuit.targets)
    firsts = 3 * np.concatenate([[0], np.cumsum(circuit.controls == NO_CONTROL)])
    is_deep = count > 8 * size and len(parameters) * columns.shape[1] > 8 * size
    edges = [*range(0, count, max(size // 2, 16)), count] if is_deep else [0, count]

    def carry(start: int, stop: int, rows: np.ndarray, varies: bool) -> tuple[np.ndarray, ...]:
        low, high = np.searchsorted(positions, firsts[[start, stop]]) if varies else (0, 0)
        used, lanes = np.unique(owners[low:high], return_inverse=True)
        carried = np.empty((1 + len(used), *rows.shape), complex)
        gates = circuit.controls[start:stop], circuit.targets[start:stop], angles[firsts[start] :]
        terms = positions[low:high] - firsts[start], lanes, weights[low:high]
        _carry(*gates, *terms, rows, carried)
        return carried[0], used, carried[1:]

    state, identity = (
        np.ascontiguousarray(columns.T, complex),
        np.eye(size * is_deep, dtype=complex),
    )
    stretches = list(pairwise(edges))
    rests = [identity]  # the transposed matrix of all that follows each stretch, from the last
    for start, stop in stretches[:0:-1]:
        rests.append(carry(start, stop, identity, False)[0] @ rests[-1])
    derivatives = np.zeros((len(parameters), *state.shape), complex)
    for start, stop in stretches:
        state, used, tangents = carry(start, stop, state, True)
        if is_deep:
            tangents = (tangents.reshape(-1, size) @ rests.pop()).reshape(tangents.shape)
        derivatives[used] += tangents
    if len(of_phase := np.flatnonzero(positions == len(angles) - 1)):
        turning = np.bincount(owners[of_phase], weights[of_phase], len(parameters))
        derivatives += 1j * turning[:, None, None] * state
    if angles[-1]:
        derivatives *= np.exp(1j * angles[-1])
    return derivatives


@kernel
def _carry(
    controls: np.ndarray,
    targets: np.ndarray,
    angles: np.ndarray,
    positions: np.ndarray,
    lanes: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    carried: np.ndarray,
) -> None:
    """Write the states after the gates into `carried[0]`, and tangent i into `carried[1 + i]`.

    Angle `positions[t]` moves `weights[t]` times as fast as the parameter of tangent `lanes[t]`.
    A qubit's gates wait as one matrix until a CNOT needs them, and a CNOT only renames rows.
    """
    count, size = states.shape
    rows, waiting = np.empty(size, np.int64), np.empty((64, 4), np.complex128)
    for first in range(0, max(len(carried) - 1, 1), _LANES - 1):
        width = min(_LANES, len(carried) - first)
        block = np.empty((2 * size, width))
        for column in range(count):
            for row in range(size):
                rows[row] = 2 * row
                for lane in range(width):
                    block[2 * row, lane] = block[2 * row + 1, lane] = 0
                block[2 * row, 0] = states[column, row].real
                block[2 * row + 1, 0] = states[column, row].imag
            for qubit in range(64):
                waiting[qubit, 0] = waiting[qubit, 3] = 1
                waiting[qubit, 1] = waiting[qubit, 2] = 0
            angle, term, live = 0, 0, 1
            for gate in range(len(targets)):
                control, target = controls[gate], targets[gate]
                bit = 1 << target
                if control != NO_CONTROL:
                    if waiting[control, 1] != 0:  # a diagonal gate may wait on
                        _flush(block, rows, waiting, control, live)
                    _flush(block, rows, waiting, target, live)
                    for row in range(size):
                        if row >> control & 1 and row & bit:
                            rows[row], rows[row ^ bit] = rows[row ^ bit], rows[row]
                    continue
                for place in (2, 0, 1):  # u is a phase by lambda, a Y rotation and a phase by phi
                    a, b, c, d = (
                        waiting[target, 0],
                        waiting[target, 1],
                        waiting[target, 2],
                        waiting[target, 3],
                    )
                    own = term
                    while own < len(positions) and positions[own] < angle + 3:
                        lane = lanes[own] - first + 1
                        if positions[own] == angle + place and 0 < lane < width:
                            live = max(live, lane + 1)
                            _differentiate(
                                block, rows, bit, (a, b, c, d), place, weights[own], lane
                            )
                        own += 1
                    if place:
                        phase = complex(
                            np.cos(angles[angle + place]), np.sin(angles[angle + place])
                        )
                        waiting[target, 2], waiting[target, 3] = phase * c, phase * d
                    else:
                        cos, sin = np.cos(angles[angle] / 2), np.sin(angles[angle] / 2)
                        waiting[target, 0], waiting[target, 1] = (
                            cos * a - sin * c,
                            cos * b - sin * d,
                        )
                        waiting[target, 2], waiting[target, 3] = (
                            sin * a + cos * c,
                            sin * b + cos * d,
                        )
                angle, term = angle + 3, own
            for qubit in range(64):
                _flush(block, rows, waiting, qubit, live)
            for lane in range(width):
                into = first + lane if lane else 0
                for row in range(size):
                    carried[into, column, row] = complex(
                        block[rows[row], lane], block[rows[row] + 1, lane]
                    )


@contracted
def _differentiate(
    block: np.ndarray,
    rows: np.ndarray,
    bit: int,
    waiting: tuple,
    place: int,
    weight: float,
    lane: int,
) -> None:
    """Add the angle's generator times the state to a tangent, as seen before the waiting gates."""
    a, b, c, d = waiting
    for low in range(len(rows)):
        if not low & bit:
            i, j = rows[low], rows[low | bit]
            x, y = complex(block[i, 0], block[i + 1, 0]), complex(block[j, 0], block[j + 1, 0])
            x, y = weight * (a * x + b * y), weight * (c * x + d * y)
            x, y = (0j, 1j * y) if place else (-0.5 * y, 0.5 * x)
            x, y = a.conjugate() * x + c.conjugate() * y, b.conjugate() * x + d.conjugate() * y
            block[i, lane] += x.real
            block[i + 1, lane] += x.imag
            block[j, lane] += y.real
            block[j + 1, lane] += y.imag


@contracted
def _flush(block: np.ndarray, rows: np.ndarray, waiting: np.ndarray, qubit: int, live: int) -> None:
    a, b, c, d = waiting[qubit, 0], waiting[qubit, 1], waiting[qubit, 2], waiting[qubit, 3]
    if a == 1 and d == 1 and b == 0:
        return
    waiting[qubit, 0] = waiting[qubit, 3] = 1
    waiting[qubit, 1] = waiting[qubit, 2] = 0
    for low in range(len(rows)):
        if not low >> qubit & 1:
            i, j = rows[low], rows[low | 1 << qubit]
            xr, xi, yr, yi = block[i], block[i + 1], block[j], block[j + 1]
            for lane in range(live):
                x, y = complex(xr[lane], xi[lane]), complex(yr[lane], yi[lane])
                x, y = a * x + b * y, c * x + d * y
                xr[lane], xi[lane], yr[lane], yi[lane] = x.real, x.imag, y.real, y.imag
