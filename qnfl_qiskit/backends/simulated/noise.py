"""A device's gates and readout as real matrices on Pauli coefficients (I, X, Y, Z).

The model is the one that Aer's `NoiseModel.from_backend` builds: after each gate, depolarizing
noise and thermal relaxation that together make the gate's reported error; and flipped readouts.
"""

import math
from functools import cache, reduce

import numpy as np
from qiskit.quantum_info import pauli_basis
from qiskit.transpiler import Target

ZERO_STATE = np.array([1.0, 0.0, 0.0, 1.0])


def transfer_matrices(unitaries: np.ndarray) -> np.ndarray:
    """Turn unitaries (count, d, d) into their Pauli transfer matrices (count, d^2, d^2)."""
    count, dimension, _ = unitaries.shape
    paulis = _paulis(dimension)
    on_entries = np.einsum("nij,nkl->nikjl", unitaries, unitaries.conj())
    return (paulis.conj() @ on_entries.reshape(count, *paulis.shape) @ paulis.T).real / dimension


def gate_noise(target: Target, name: str, qubits: tuple[int, ...]) -> np.ndarray:
    """Return the transfer matrix of the noise that follows a gate."""
    properties = target[name].get(qubits)
    duration = getattr(properties, "duration", None) or 0.0
    relaxation = reduce(np.kron, [_relaxation(target, qubit, duration) for qubit in qubits[::-1]])
    dimension = 2 ** len(qubits)
    fidelity = (np.trace(relaxation) / dimension + 1) / (dimension + 1)
    error = min(getattr(properties, "error", None) or 0.0, dimension / (dimension + 1))
    if error <= 1 - fidelity:
        return relaxation
    depolarized = dimension * (error - 1 + fidelity) / (dimension * fidelity - 1)
    shrink = np.full(dimension**2, 1 - min(depolarized, dimension**2 / (dimension**2 - 1)))
    shrink[0] = 1
    return relaxation * shrink


class GateNoise:
    """A device's gate noise, worked out once for each gate."""

    def __init__(self, target: Target, twirl_gates: bool = False) -> None:
        self.target, self._twirl_gates = target, twirl_gates
        self._known: dict[tuple[str, tuple[int, ...]], np.ndarray] = {}

    def __call__(self, name: str, qubits: tuple[int, ...]) -> np.ndarray:
        if (name, qubits) not in self._known:
            noise = gate_noise(self.target, name, qubits)
            # Random Paulis around a Clifford gate leave, on average, its noise's diagonal.
            is_twirled = self._twirl_gates and len(qubits) == 2
            self._known[name, qubits] = np.diag(np.diag(noise)) if is_twirled else noise
        return self._known[name, qubits]


def readout(target: Target, qubit: int) -> np.ndarray:
    """Return the map from a qubit's Pauli coefficients to the probabilities of reading 0 and 1."""
    contrast = 1 - 2 * (getattr(target["measure"].get((qubit,)), "error", None) or 0.0)
    return np.array([[1, 0, 0, contrast], [1, 0, 0, -contrast]]) / 2


def _relaxation(target: Target, qubit: int, duration: float) -> np.ndarray:
    properties = target.qubit_properties and target.qubit_properties[qubit]
    t1 = getattr(properties, "t1", None) or math.inf
    t2 = min(getattr(properties, "t2", None) or math.inf, 2 * t1)
    population, coherence = math.exp(-duration / t1), math.exp(-duration / t2)
    matrix = np.diag([1, coherence, coherence, population])
    matrix[3, 0] = 1 - population
    return matrix


@cache
def _paulis(dimension: int) -> np.ndarray:
    return pauli_basis(dimension.bit_length() - 1).to_matrix(array=True).reshape(dimension**2, -1)
