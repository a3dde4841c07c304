"""Half the squared Hilbert-Schmidt distance, Tr(V rho V^H - sigma)^2 / 2, as a function of V.

On pure states it is 1 minus the fidelity. Of its three terms only Tr(V rho V^H sigma) varies.
"""

from typing import NamedTuple

import numpy as np

from qnfl_qiskit.data.densities import purities, reference_states


class LossSpan(NamedTuple):
    """The least loss of any unitary, and how far above it a random one lies.

    A tolerance is a share of that contrast, so that it means the same at any purity. `rounding`
    is the error of the loss's own arithmetic. The defaults are those of pure states.
    """

    floor: float = 0.0
    contrast: float = 1.0
    rounding: float = 0.0

    def goal(self, tol: float) -> float:
        return self.floor + tol * self.contrast + self.rounding

    def excess(self, loss: float) -> float:
        """Return a loss on the scale of pure states, which runs from 0 to about 1."""
        return (loss - self.floor) / (self.contrast or 1)


class Distances:
    """The loss on pairs, as a function of V B for orthonormal columns B that span the inputs.

    Args:
        roots: The inputs as mixtures of vectors, `[sample, term, reference, system]`.
        outputs: Vectors or matrices, before a share `noise` of the system is made white.

    Attributes:
        tops: Each pair's loss where V rho V^H and sigma are orthogonal: their mean purity.
        by_chance: Each pair's mean loss over Haar-random V.
    """

    def __init__(
        self, roots: np.ndarray, outputs: np.ndarray, noise: float, basis: np.ndarray
    ) -> None:
        count, terms, _, d = roots.shape
        self._coordinates = roots.reshape(-1, d) @ basis.conj()
        self._outputs, self._signal, self._shape = outputs, 1 - noise, (count, terms, -1)
        flat = roots.reshape(self._shape)
        kept, left = (roots @ roots.conj().mT).sum(axis=1), reference_states(outputs, d)
        white = np.vecdot(left.reshape(count, -1), kept.reshape(count, -1)).real / d
        of_outputs = self._signal**2 * (purities(outputs) - purities(left) / d) + purities(left) / d
        self.tops = (purities(flat @ flat.conj().mT) + of_outputs) / 2
        self._offsets, self.by_chance = self.tops - noise * white, self.tops - white

    def losses(self, outputs: np.ndarray) -> np.ndarray:
        made = self._made(outputs)
        overlaps = np.vecdot(made, self._met(made)).real.sum(axis=1)
        return np.maximum(0, self._offsets - self._signal * overlaps)

    def loss(self, outputs: np.ndarray) -> float:
        return float(self.losses(outputs).mean())

    def loss_and_cotangent(self, outputs: np.ndarray) -> tuple[float, np.ndarray]:
        met, weight = self._met(made := self._made(outputs)), self._signal / len(self._outputs)
        cotangent = met.reshape(len(self._coordinates), -1).T @ self._coordinates.conj()
        value = self._offsets.mean() - weight * np.vdot(made, met).real
        return max(0.0, float(value)), -2 * weight * cotangent

    def _made(self, outputs: np.ndarray) -> np.ndarray:
        return (self._coordinates @ outputs.T).reshape(self._shape)

    def _met(self, made: np.ndarray) -> np.ndarray:
        """Return sigma times the vectors."""
        if (wanted := self._outputs).ndim == 3:
            return made @ wanted.mT
        return np.vecdot(wanted[:, None], made)[..., None] * wanted[:, None]
