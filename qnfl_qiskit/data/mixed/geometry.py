"""The structure of mixed inputs, whose clusters are finer than their supports."""

from dataclasses import dataclass

import numpy as np

from qnfl_qiskit.data.densities import blocks
from qnfl_qiskit.data.geometry.subspace import Geometry, find_geometry
from qnfl_qiskit.data.geometry.supports import probes
from qnfl_qiskit.data.mixed.commutant import Commutant, condition_number
from qnfl_qiskit.support.linalg import adjoint


@dataclass(frozen=True, eq=False)
class MixedGeometry(Geometry):
    """A cluster is a subspace within which the inputs fix all phases, or all but a repetition.

    `supports`, `forest` and `spans` are those of the inputs' purifications.
    """

    commutant: Commutant

    @property
    def multiplicities(self) -> tuple[int, ...]:
        return self.commutant.multiplicities

    def outputs_of_basis(self, outputs: np.ndarray) -> np.ndarray:
        """Read off where the basis goes, from the spectra and overlaps of the inputs' outputs."""
        d, k = self.basis.shape
        operators = blocks(outputs, d)
        reduced = np.trace(operators, axis1=1, axis2=2).sum(axis=0)
        image = np.linalg.eigh(reduced).eigenvectors[:, -k:] if k < d else np.eye(d)
        return image @ self.commutant.basis_after(
            _within(operators, image), adjoint(image) @ probes(d, k)
        )


def find_mixed_geometry(inputs: np.ndarray, roots: np.ndarray, precision: float) -> MixedGeometry:
    """`roots` are the inputs' purifications, `[sample, further index, system index]`."""
    purified = find_geometry(roots, precision)
    operators = blocks(inputs, roots.shape[2])
    commutant = Commutant(_within(operators, purified.basis), precision)
    basis = purified.basis @ commutant.basis
    basis.flags.writeable = False
    own = {
        "basis": basis,
        "cluster_dimensions": commutant.dimensions,
        "condition_number": condition_number(operators.reshape(-1, *operators.shape[3:]), basis),
        "weakest_link": commutant.weakest_link,
    }
    return MixedGeometry(**vars(purified) | own, commutant=commutant)


def _within(operators: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return adjoint(basis) @ operators.reshape(-1, *operators.shape[3:]) @ basis
