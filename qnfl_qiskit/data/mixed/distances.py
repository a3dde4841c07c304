"""Half the squared Hilbert-Schmidt distance, Tr(V rho V^H - sigma)^2 / 2, as a function of V.

On pure states it is 1 minus the fidelity. Of its three terms only Tr(V rho V^H sigma) varies.
"""

import numpy as np

from qnfl_qiskit.data.densities import purities, reference_states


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
        made, met = self._meet(outputs)
        return np.maximum(0, self._offsets - self._signal * np.vecdot(made, met).real.sum(axis=1))

    def loss(self, outputs: np.ndarray) -> float:
        return float(self.losses(outputs).mean())

    def loss_and_cotangent(self, outputs: np.ndarray) -> tuple[float, np.ndarray]:
        (made, met), weight = self._meet(outputs), self._signal / len(self._outputs)
        cotangent = met.reshape(len(self._coordinates), -1).T @ self._coordinates.conj()
        value = self._offsets.mean() - weight * np.vdot(made, met).real
        return max(0.0, float(value)), -2 * weight * cotangent

    def _meet(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs' vectors after V, and sigma times them."""
        made, wanted = (self._coordinates @ outputs.T).reshape(self._shape), self._outputs
        if wanted.ndim == 3:
            return made, made @ wanted.mT
        return made, np.vecdot(wanted[:, None], made)[..., None] * wanted[:, None]
