"""Randomized measurement: each qubit is read in a basis of its own, drawn anew for each setting.

A setting holds two angles for each qubit in turn. The counts are a classical shadow of the state
(Huang, Kueng and Preskill, Nature Physics 16, 1050), and give its overlap with any other.
"""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector

from qnfl_qiskit.circuits.blocks import u_matrices
from qnfl_qiskit.circuits.outcomes import LocalBases, apply_factors, kronecker_factors

RANDOMIZED = "randomized"

_SHOTS_PER_SETTING, _FEWEST_SETTINGS, _MOST_SETTINGS = 32, 32, 1024


def basis_angles(qubits: int) -> ParameterVector:
    return ParameterVector("basis", 2 * qubits)


def measured_in_bases(state: QuantumCircuit, angles: ParameterVector) -> QuantumCircuit:
    """Return the circuit followed by a turn and a measurement of each qubit that has angles."""
    circuit, count = state.copy(RANDOMIZED), min(state.num_qubits, len(angles) // 2)
    circuit.barrier()
    for qubit in range(count):
        circuit.u(angles[2 * qubit], 0, angles[2 * qubit + 1], qubit)
    circuit.add_register(bits := ClassicalRegister(count, "meas"))
    circuit.measure(range(count), bits)
    return circuit


def draw_settings(count: int, qubits: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 2 qubits) angles, which point each qubit's axis uniformly at random."""
    polar = np.arccos(rng.uniform(-1, 1, (count, qubits)))
    return np.stack([polar, rng.uniform(0, 2 * np.pi, polar.shape)], axis=2).reshape(count, -1)


def split_shots(shots: int) -> tuple[int, int]:
    """Return settings, and the shots of each. More settings lower a variance, and take longer."""
    settings = max(min(shots, _FEWEST_SETTINGS), min(shots // _SHOTS_PER_SETTING, _MOST_SETTINGS))
    return settings, shots // settings


def turns(settings: np.ndarray) -> np.ndarray:
    """Return the gates of these settings, (settings, qubits, 2, 2)."""
    angles = np.insert(settings.reshape(-1, 2), 1, 0, axis=1)
    return u_matrices(angles).reshape(len(settings), -1, 2, 2)


def model_of(settings: np.ndarray, qubits: int, precision: type = np.complex64) -> LocalBases:
    return LocalBases(turns(settings[:, : 2 * qubits]).astype(precision))


def inverted(distributions: np.ndarray) -> np.ndarray:
    """Undo the blur of a random basis, on distributions over outcomes along the last axis.

    If f is one state's distribution and p another's, the mean of `p @ inverted(f)` over settings
    is their overlap.
    """
    bits = distributions.shape[-1].bit_length() - 1
    one_bit = np.array([[2, -1], [-1, 2]], distributions.dtype)
    return apply_factors(kronecker_factors(np.tile(one_bit, (bits, 1, 1))), distributions)
