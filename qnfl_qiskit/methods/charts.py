"""The coordinates in which a circuit on a line is trained, around some angles."""

from typing import Protocol

import numpy as np

from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.engine.chain.fusion import Blocks, PullBack

_ONE = np.eye(4)
_FAR = 2.0  # here a gate has turned by about a right angle, and its chart has begun to stretch


class Chart(Protocol):
    origin: np.ndarray

    def matrices(self, x: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """As `Blocks.matrices`."""

    def angles(self, x: np.ndarray, matrices: np.ndarray) -> np.ndarray: ...

    def holds(self, x: np.ndarray) -> bool:
        """Whether to go on in these coordinates, or in new ones around x."""


class Angles:
    def __init__(self, blocks: Blocks, angles: np.ndarray) -> None:
        self.origin, self.matrices = angles, blocks.matrices

    def angles(self, x: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        return x

    def holds(self, x: np.ndarray) -> bool:
        return True


class Generators:
    """Each gate G of a wall becomes G (1 - A)^-1 (1 + A), for an anti-Hermitian A.

    A gate's angles lose directions near the identity, where Trotter gates are, and these do not.
    """

    def __init__(self, wall: Wall, gates: np.ndarray) -> None:
        self._wall, self._gates, self.origin = wall, gates, np.zeros(gates.size)

    def matrices(self, x: np.ndarray) -> tuple[np.ndarray, PullBack]:
        real = x.reshape(-1, 4, 4) / 4
        inverse = np.linalg.inv(_ONE - (real - real.mT) - 1j * (real + real.mT))
        half = self._gates @ inverse

        def pull_back(cotangents: np.ndarray) -> np.ndarray:
            by_a = half.mT @ cotangents @ inverse.mT
            return (by_a.real - by_a.real.mT - by_a.imag - by_a.imag.mT).ravel() / 2

        return 2 * half - self._gates, pull_back

    def angles(self, x: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        return self._wall.angles_of(matrices)

    def holds(self, x: np.ndarray) -> bool:
        return bool(np.abs(x).max() < _FAR)


def chart_at(angles: np.ndarray, blocks: Blocks, wall: Wall | None) -> Chart:
    if wall is None:
        return Angles(blocks, angles)
    return Generators(wall, blocks.matrices(angles)[0])
