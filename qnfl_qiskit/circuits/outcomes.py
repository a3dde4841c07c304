"""Models of a measurement: from the state that is measured to the probabilities of its outcomes.

A model has a row for each setting. It is given a state for each row, (..., rows, entries).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from qnfl_qiskit.support.linalg import adjoint

# Larger factors cost more multiplications, and smaller ones more passes through memory.
_BITS_IN_A_FACTOR = 4


def kronecker_factors(matrices: np.ndarray) -> list[np.ndarray]:
    """Multiply each bit's matrix, (..., bits, 2, 2), up into a few factors, lowest first."""
    bits, factors = matrices.shape[-3], []
    for group in np.array_split(range(bits), -(-bits // _BITS_IN_A_FACTOR)):
        factor = matrices[..., group[0], :, :]
        for bit in group[1:]:
            product = matrices[..., bit, :, None, :, None] * factor[..., None, :, None, :]
            factor = product.reshape(*factor.shape[:-2], 2 * factor.shape[-1], -1)
        factors.append(factor)
    return factors


def apply_factors(factors: Sequence[np.ndarray], vectors: np.ndarray) -> np.ndarray:
    """Apply a Kronecker product along the last axis. Its leading axes broadcast with theirs."""
    shape = vectors.shape
    for factor in factors:  # each acts on the lowest bits, and leaves them as the highest
        vectors = factor @ vectors.reshape(*shape[:-1], -1, factor.shape[-1]).mT
    return vectors.reshape(shape)


class OutcomeModel(ABC):
    """Each outcome has an amplitude that is linear in the state.

    Attributes:
        by_chance: The outcomes' probabilities on a device that returns pure noise.
        read_bits: How many of an outcome's bits are single qubits' readings.
    """

    by_chance: np.ndarray
    read_bits: int

    @abstractmethod
    def amplitudes(self, states: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def pull_back(self, cotangents: np.ndarray) -> np.ndarray:
        """The adjoint of `amplitudes`."""

    def cells(self, outcomes: np.ndarray) -> np.ndarray:
        """Return where outcomes stand among the probabilities."""
        return outcomes.astype(np.intp)

    def probabilities(self, squares: np.ndarray) -> np.ndarray:
        """Turn squared amplitudes into probabilities. The map is affine."""
        return squares

    def changes(self, of_squares: np.ndarray) -> np.ndarray:
        """The linear part of `probabilities`."""
        return of_squares

    def by_squares(self, cotangents: np.ndarray) -> np.ndarray:
        """Turn derivatives by the probabilities into derivatives by the squared amplitudes."""
        return cotangents


class LocalBases(OutcomeModel):
    """Each qubit is turned by its own gate, (rows, qubits, 2, 2), and read."""

    def __init__(self, gates: np.ndarray) -> None:
        self.read_bits = gates.shape[1]
        self.by_chance = np.full(2**self.read_bits, 2.0**-self.read_bits, gates.real.dtype)
        self._factors = kronecker_factors(gates)
        self._adjoints = [np.ascontiguousarray(adjoint(each)) for each in self._factors]

    def amplitudes(self, states: np.ndarray) -> np.ndarray:
        return apply_factors(self._factors, states)

    def pull_back(self, cotangents: np.ndarray) -> np.ndarray:
        return apply_factors(self._adjoints, cotangents)


class BellBasis(OutcomeModel):
    """Beside u, v gives z and x with the amplitude sum_i (-1)^(z.i) u[i ^ x] v[i] / sqrt(D)."""

    def __init__(self, probes: np.ndarray) -> None:
        self._size = size = probes.shape[1]
        self.read_bits = 2 * (size.bit_length() - 1)
        self.by_chance = np.full(size**2, size**-2.0, np.float32)
        index = np.arange(size)
        hadamard = np.array([[1, 1], [1, -1]], np.float32) / np.sqrt(np.float32(2))
        self._factors = kronecker_factors(np.tile(hadamard, (self.read_bits // 2, 1, 1)))
        self._table = np.ascontiguousarray(probes.astype(np.complex64)[:, index[:, None] ^ index])

    def cells(self, outcomes: np.ndarray) -> np.ndarray:
        x, z = np.divmod(outcomes.astype(np.intp), self._size)
        return z * self._size + x

    def amplitudes(self, states: np.ndarray) -> np.ndarray:
        return self._transformed(self._table * states[..., None]).reshape(*states.shape[:-1], -1)

    def pull_back(self, cotangents: np.ndarray) -> np.ndarray:
        square = cotangents.reshape(*cotangents.shape[:-1], self._size, self._size)
        return np.vecdot(self._table, self._transformed(square))

    def _transformed(self, squares: np.ndarray) -> np.ndarray:
        numbers = np.ascontiguousarray(squares, np.complex64).view(np.float32)
        stride = 2 * self._size
        for factor in self._factors:
            numbers = factor @ numbers.reshape(-1, len(factor), stride)
            stride *= len(factor)
        return numbers.view(np.complex64).reshape(squares.shape)


class PassOrFail(OutcomeModel):
    """The one amplitude is the overlap with a known state. Cell 0 is a pass.

    `passes` says which outcomes pass, and `least` is the chance of that at no overlap.
    """

    read_bits = 0

    def __init__(self, probes: np.ndarray, passes: np.ndarray, least: float) -> None:
        self._probes, self._passes, self._least = probes.astype(np.complex64), passes, least
        self.by_chance = np.array([passes.mean(), 1 - passes.mean()], np.float32)

    def cells(self, outcomes: np.ndarray) -> np.ndarray:
        return (~self._passes[outcomes]).astype(np.intp)

    def amplitudes(self, states: np.ndarray) -> np.ndarray:
        return np.vecdot(self._probes, states)[..., None]

    def pull_back(self, cotangents: np.ndarray) -> np.ndarray:
        return cotangents * self._probes

    def probabilities(self, squares: np.ndarray) -> np.ndarray:
        return self.changes(squares) + np.array([self._least, 1 - self._least], np.float32)

    def changes(self, of_squares: np.ndarray) -> np.ndarray:
        return of_squares * np.array([1, -1], np.float32) * (1 - self._least)

    def by_squares(self, cotangents: np.ndarray) -> np.ndarray:
        return (1 - self._least) * (cotangents[..., :1] - cotangents[..., 1:])
