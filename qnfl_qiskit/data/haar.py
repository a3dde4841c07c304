"""Haar-random states, isometries and unitaries."""

import numpy as np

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
    columns = np.zeros((count, d, width), complex)
    _diagonals(columns)[:] = 1
    block = max(_BLOCK, d // _BLOCK)
    for start in reversed(range(0, width, block)):
        _reflect(columns[:, start:, start:], min(block, width - start), rng)
    return columns


def _reflect(columns: np.ndarray, reflections: int, rng: np.random.Generator) -> None:
    """Apply random reflections in place, all at once as I - Y C^-1 Y^H with triangular C."""
    count, d, _ = columns.shape
    is_upper = np.arange(d) >= np.arange(reflections)[:, None]
    mirrors = rng.standard_normal((count, reflections, 2 * d)).view(complex)
    mirrors *= is_upper
    axis_parts = _diagonals(mirrors)
    lengths = np.sqrt(np.vecdot(mirrors, mirrors).real)
    axis_parts -= lengths
    conjugates = mirrors.conj()
    coupling = conjugates @ mirrors.mT
    coupling *= is_upper[:, :reflections]
    scales = _diagonals(coupling)
    scales[:] = scales.real / 2 + 1j * lengths * axis_parts.imag
    columns -= mirrors.mT @ (np.linalg.inv(coupling) @ (conjugates @ columns))


def _diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return a view of the diagonals that can be written to."""
    count, rows, columns = matrices.shape
    return matrices.reshape(count, -1)[:, : min(rows, columns) * (columns + 1) : columns + 1]
