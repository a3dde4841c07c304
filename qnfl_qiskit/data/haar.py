"""Haar-random states, isometries and unitaries."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.support.threads import one_blas_thread

_BLOCK = 16


def haar_states(count: int, d: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` random states of dimension `d`, one a row."""
    parts = rng.standard_normal((count, 2 * d))
    parts /= np.sqrt(np.vecdot(parts, parts))[:, None]
    return parts.view(complex)


def product_states(count: int, qubits: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` states in which each qubit has a random state of its own, one a row."""
    states = np.ones((count, 1), complex)
    for factors in haar_states(count * qubits, 2, rng).reshape(count, qubits, 2).swapaxes(0, 1):
        states = (factors[:, :, None] * states[:, None]).reshape(count, -1)
    return states


def are_products(states: np.ndarray, precision: float) -> bool:
    """Whether no qubit of these rows is entangled with another."""
    for qubit in range(states.shape[1].bit_length() - 1):
        halves = (
            states.reshape(len(states), -1, 2, 2**qubit).swapaxes(1, 2).reshape(len(states), 2, -1)
        )
        if np.abs(np.linalg.det(halves @ halves.conj().mT)).max() > max(precision, 1e-12):
            return False
    return True


def haar_unitary(d: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random d x d unitary."""
    return haar_isometries(1, d, d, rng)[0]


def haar_isometries(count: int, d: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return the first `width` columns of each of `count` random d x d unitaries.

    A Haar unitary is a product of reflections, of which the j-th takes axis j to a random state
    on the axes from j on (Stewart, 1980). Drawing these directly takes half the time of a QR
    decomposition, and the result rests on no sign convention of LAPACK's.
    """
    if width == 1:
        return haar_states(count, d, rng)[:, :, None]
    return _multiplied(_blocks(count, d, width, rng), (count, d, width))


class HaarUnitary:
    """`haar_unitary`'s matrix, kept as its reflections, which act on a few columns far sooner.

    `np.asarray`, and any attribute of an array but `shape` and `ndim`, multiplies them out. It is
    no full stand-in for an array, so users are given `matrix`.
    """

    ndim = 2

    def __init__(self, d: int, rng: np.random.Generator) -> None:
        self.shape, self._blocks = (d, d), list(_blocks(1, d, d, rng))

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        made = np.array(columns[None], complex, order="C")
        for block in self._blocks:
            block.reflect(made[:, block.start :])
        return made[0]

    @cached_property
    def matrix(self) -> np.ndarray:
        with one_blas_thread(self.shape[0]):
            return _multiplied(self._blocks, (1, *self.shape))[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.matrix, name)


class _Block(NamedTuple):
    """Reflections on the axes from `start` on, all at once as I - Y C^-1 Y^H with triangular C."""

    start: int
    mirrors: np.ndarray
    inverse: np.ndarray

    def reflect(self, columns: np.ndarray) -> None:
        columns -= self.mirrors.mT @ (self.inverse @ (self.mirrors.conj() @ columns))


def _multiplied(blocks: Iterable[_Block], shape: tuple[int, int, int]) -> np.ndarray:
    columns = np.zeros(shape, complex)
    _diagonals(columns)[:] = 1
    for block in blocks:
        block.reflect(columns[:, block.start :, block.start :])
    return columns


def _blocks(count: int, d: int, width: int, rng: np.random.Generator) -> Iterator[_Block]:
    size = max(_BLOCK, d // _BLOCK)
    for start in reversed(range(0, width, size)):
        yield _Block(start, *_mirrors(count, d - start, min(size, width - start), rng))


def _mirrors(
    count: int, d: int, reflections: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    is_upper = np.arange(d) >= np.arange(reflections)[:, None]
    mirrors = rng.standard_normal((count, reflections, 2 * d)).view(complex)
    mirrors *= is_upper
    axis_parts = _diagonals(mirrors)
    lengths = np.sqrt(np.vecdot(mirrors, mirrors).real)
    axis_parts -= lengths
    coupling = mirrors.conj() @ mirrors.mT
    coupling *= is_upper[:, :reflections]
    scales = _diagonals(coupling)
    scales[:] = scales.real / 2 + 1j * lengths * axis_parts.imag
    return mirrors, np.linalg.inv(coupling)


def _diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return a view of the diagonals that can be written to."""
    count, rows, columns = matrices.shape
    return matrices.reshape(count, -1)[:, : min(rows, columns) * (columns + 1) : columns + 1]
