"""Two-qubit matrices as three CNOTs and their angles, many at a time.

Qiskit's decomposition takes one at a time, and rounds nearly special gates to special ones.
"""

import numpy as np

from qnfl_qiskit.support.errors import RunError

_MAGIC = np.array([[1, 1j, 0, 0], [0, 0, 1j, 1], [0, 0, 1j, -1], [1, -1j, 0, 0]]) / np.sqrt(2)
# In that basis XX, YY and ZZ are diagonal, and products of one-qubit gates are real.
_SIGNS = np.array([[1, -1, 1, -1], [-1, 1, 1, -1], [1, 1, -1, -1]])
_S = np.diag([1, 1j])
_MIXES = (0.83, 2.31, -0.47, -1.9, 1.37)


def decompose(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the one-qubit gates `[gate, qubit]` before, the core's three angles, and those after.

    The core is that of Vatan and Williams (Phys. Rev. A 69, 032315): a CNOT down, rz on the lower
    qubit and ry on the higher, a CNOT up, ry on the higher, and a CNOT down. Phases are left out.
    """
    magic = _MAGIC.conj().T @ gates @ _MAGIC / np.linalg.det(gates)[:, None, None] ** 0.25
    basis, eigenvalues = _real_eigenvectors(magic.mT @ magic)
    basis[:, :, 0] *= np.sign(np.linalg.det(basis))[:, None]
    phases = np.angle(eigenvalues) / 2
    phases[:, 0] -= phases.sum(axis=1)  # by a multiple of pi
    outer = magic @ basis * np.exp(-1j * phases)[:, None]
    before, after = (_factors(_MAGIC @ real @ _MAGIC.conj().T) for real in (basis.mT, outer))
    before[:, 1] = _S.conj() @ before[:, 1]
    after[:, 0] = after[:, 0] @ _S
    xx, yy, zz = _SIGNS @ phases.T / 2
    return before, np.stack([np.pi / 2 - zz, xx - np.pi / 2, np.pi / 2 - yy], axis=1), after


def u_angles(matrices: np.ndarray) -> np.ndarray:
    """Return theta, phi and lambda of the `u` gate that equals each matrix up to a phase."""
    determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
    sin, cos = matrices[:, 1].T / np.sqrt(determinants + 0j)
    theta = 2 * np.arctan2(np.abs(sin), np.abs(cos))
    return np.stack([theta, np.angle(cos) + np.angle(sin), np.angle(cos) - np.angle(sin)], axis=1)


def near_identity(count: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    """Return random two-qubit gates, whose entries are off the identity's by about `spread`."""
    noise = rng.normal(0, spread, (count, 4, 8)).view(complex)
    left, _, right = np.linalg.svd(np.eye(4) + noise)
    return left @ right


def _real_eigenvectors(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The real and imaginary parts commute. A mix of them fails where it joins two eigenvalues."""
    basis, left = np.empty(symmetric.shape), np.arange(len(symmetric))
    eigenvalues = np.empty((len(symmetric), 4), complex)
    for mix in _MIXES:
        matrices = symmetric[left]
        basis[left] = found = np.linalg.eigh((matrices * np.exp(-1j * mix)).real)[1]
        diagonal = found.mT @ matrices @ found
        eigenvalues[left] = diagonal.diagonal(axis1=1, axis2=2)
        left = left[np.abs(diagonal * (1 - np.eye(4))).max(axis=(1, 2)) > 1e-12]
        if not len(left):
            return basis, eigenvalues
    raise RunError("A two-qubit gate could not be written as three CNOTs. Please report it.")


def _factors(products: np.ndarray) -> np.ndarray:
    """Undo `on_pair`: the rearranged product has rank 1, and its largest entry gives both."""
    outer = products.reshape(-1, 2, 2, 2, 2).swapaxes(2, 3).reshape(-1, 4, 4)
    each = np.arange(len(outer))
    row, column = np.divmod(np.abs(outer).reshape(-1, 16).argmax(axis=1), 4)
    factors = np.stack([outer[each, :, column], outer[each, row]], axis=1)
    return (factors * np.sqrt(2) / np.linalg.norm(factors, axis=2)[..., None]).reshape(-1, 2, 2, 2)
