"""The composite parameterization of U(d), by Spengler, Huber and Hiesmayr (2012).

A real d x d matrix L stands for U = F_01 F_02 ... F_(d-2,d-1) D. The factor F_mn rotates levels
m < n by L[m, n] and then turns the phase of level n by L[n, m]; D = diag(exp(i L[l, l])).
Every function here also takes a stack of matrices.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.seeds import Seed, stream
from qnfl_qiskit.unitaries import as_unitary

MAX_DIMENSION = 1024


def composite_unitary(parameters: ArrayLike) -> np.ndarray:
    """Return the unitary of a real d x d matrix L.

    The upper triangle holds rotation angles, the lower one and the diagonal hold phases. Any real
    values will do.
    """
    angles = as_angle_matrices(parameters)
    return composite_columns(angles, np.eye(angles.shape[-1]))


def composite_parameters(unitary: object) -> np.ndarray:
    """Return the L of a unitary (a matrix, an Operator or a circuit), global phase included.

    Rotation angles lie in [0, pi/2] and phases in [0, 2 pi).
    """
    return factorize(as_unitary(unitary, "unitary"))


def composite_generators(parameters: ArrayLike) -> np.ndarray:
    """Return the Hermitian G[x, y] of every entry of L, in an array of shape (d, d, d, d).

    Adding t to L[x, y] turns U into U exp(i t G[x, y]) exactly, so dU/dL[x, y] = i U G[x, y].
    """
    angles = as_angle_matrices(parameters)
    d = angles.shape[-1]
    require_memory(
        16 * angles.size * d * d, f"The generators of dimension {d}", "Use a smaller dimension."
    )
    generators = np.zeros((*angles.shape, d, d), complex)
    levels = np.arange(d)
    generators[..., levels, levels, levels, levels] = 1
    applied = _diagonal_phases(angles) * np.eye(d)
    for wave in _factors(angles, rightmost_first=True):
        low, high = wave.rows(applied)
        crossed = -1j * low.conj()[..., :, None] * high[..., None, :]
        generators[..., wave.m, wave.n, :, :] = crossed + crossed.conj().swapaxes(-1, -2)
        wave.apply(applied)
        generators[..., wave.n, wave.m, :, :] = high.conj()[..., :, None] * high[..., None, :]
    return generators


def haar_parameters(dimension: int, seed: Seed = None) -> np.ndarray:
    """Draw an L whose unitary is Haar-random. Uniform rotation angles would not give that."""
    return draw_parameters(
        (), check_count("dimension", dimension, 1, MAX_DIMENSION), stream(seed, "composite")
    )


def draw_parameters(shape: tuple[int, ...], dimension: int, rng: np.random.Generator) -> np.ndarray:
    uniform = rng.random((*shape, dimension, dimension))
    angles = 2 * np.pi * uniform
    m, n = np.triu_indices(dimension, 1)
    angles[..., m, n] = np.arccos(uniform[..., m, n] ** (0.5 / (n - m)))
    return angles


def as_angle_matrices(parameters: ArrayLike, name: str = "parameters") -> np.ndarray:
    """Return a copy as real, finite, square matrices."""
    try:
        angles = np.array(parameters)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length. Give a square matrix.") from None
    if angles.dtype.kind not in "iuf" or not np.isfinite(angles).all():
        raise InputError(
            f"{name} must be real and finite angles. For a unitary, use composite_parameters(U)."
        )
    if angles.ndim < 2 or not 1 <= angles.shape[-1] == angles.shape[-2] <= MAX_DIMENSION:
        raise InputError(
            f"{name} must be a square matrix of up to {MAX_DIMENSION} rows, "
            f"not of shape {angles.shape}."
        )
    return angles.astype(float)


def composite_columns(angles: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return U @ columns."""
    result = _diagonal_phases(angles) * columns
    for wave in _factors(angles, rightmost_first=True):
        wave.apply(result)
    return result


def composite_gradient(angles: np.ndarray, image: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
    """Turn the gradient `cotangent` in `image` = U @ columns into the gradient in L.

    Both are carried back through the factors, so that no generator is ever formed.
    """
    gradient = np.empty_like(angles)
    both = np.stack([image, cotangent])
    for wave in _factors(angles, rightmost_first=False):
        low, high = wave.rows(both)
        gradient[..., wave.n, wave.m] = np.vecdot(high[0], high[1]).imag
        wave.undo(both)
        turned = np.vecdot(low[1], high[0]) - np.vecdot(high[1], low[0])
        gradient[..., wave.m, wave.n] = turned.real
    levels = np.arange(angles.shape[-1])
    gradient[..., levels, levels] = np.vecdot(both[0], both[1]).imag
    return gradient


def factorize(unitaries: np.ndarray) -> np.ndarray:
    """Find L by clearing the entries below the diagonal, one factor for each."""
    rest = np.array(unitaries, dtype=complex)
    angles = np.empty(rest.shape)
    for m, n in _wave_levels(rest.shape[-1]):
        kept, cleared = rest[..., m, m], rest[..., n, m]
        rotation = np.arctan2(np.abs(cleared), np.abs(kept))
        phase = _phase(-cleared * kept.conj())
        angles[..., m, n], angles[..., n, m] = rotation, phase
        rotation, phase = rotation[..., None], phase[..., None]
        _Wave(m, n, np.cos(rotation), np.sin(rotation), np.exp(1j * phase)).undo(rest)
    levels = np.arange(rest.shape[-1])
    angles[..., levels, levels] = _phase(rest[..., levels, levels])
    return angles


class _Wave(NamedTuple):
    """The factors F_mn with one value of m + n. They share no level, so they act at once."""

    m: np.ndarray
    n: np.ndarray
    cos: np.ndarray
    sin: np.ndarray
    phase: np.ndarray

    def rows(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return views of the rows m and the rows n."""
        m, n, count = int(self.m[0]), int(self.n[0]), len(self.m)
        return matrix[..., m : m + count, :], matrix[..., n : n - count : -1, :]

    def apply(self, matrix: np.ndarray) -> None:
        low, high = self.rows(matrix)
        rotated = self.cos * high - self.sin * low
        np.add(self.cos * low, self.sin * high, out=low)
        np.multiply(self.phase, rotated, out=high)

    def undo(self, matrix: np.ndarray) -> None:
        low, high = self.rows(matrix)
        rotated = self.phase.conj() * high
        np.add(self.sin * low, self.cos * rotated, out=high)
        np.subtract(self.cos * low, self.sin * rotated, out=low)


@cache
def _wave_levels(dimension: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Sort the factors by m + n, which keeps the order of any two that share a level."""
    totals = range(1, 2 * dimension - 2)
    lows = [np.arange(max(0, total - dimension + 1), (total + 1) // 2) for total in totals]
    return [(m, total - m) for m, total in zip(lows, totals, strict=True)]


@cache
def _wave_entries(dimension: int) -> np.ndarray:
    """The m and the n of all factors, wave after wave."""
    return np.hstack([np.empty((2, 0), int), *map(np.array, _wave_levels(dimension))])


def _factors(angles: np.ndarray, *, rightmost_first: bool) -> Iterator[_Wave]:
    all_m, all_n = _wave_entries(angles.shape[-1])
    rotations = angles[..., all_m, all_n, None]
    cos, sin = np.cos(rotations).astype(complex), np.sin(rotations).astype(complex)
    phase = np.exp(1j * angles[..., all_n, all_m, None])
    waves, start = [], 0
    for m, n in _wave_levels(angles.shape[-1]):
        part = np.s_[..., start : start + len(m), :]
        waves.append(_Wave(m, n, cos[part], sin[part], phase[part]))
        start += len(m)
    return reversed(waves) if rightmost_first else iter(waves)


def _diagonal_phases(angles: np.ndarray) -> np.ndarray:
    return np.exp(1j * angles.diagonal(0, -2, -1))[..., None]


def _phase(values: np.ndarray) -> np.ndarray:
    # Adding 0.0 clears -0.0, whose angle is pi; the second modulo catches a result of 2 pi.
    return np.angle(values + 0.0) % (2 * np.pi) % (2 * np.pi)
