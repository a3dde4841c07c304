"""Blocks, which are gates on two neighbouring qubits, and the circuits that can be made of them.

A block's matrix has the lower qubit as its highest bit, so that it reads along the line.
"""

import numpy as np

from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

MAX_LAYERS = 13
CX_UP, CX_DOWN = np.eye(4)[[0, 1, 3, 2]], np.eye(4)[[0, 3, 2, 1]]  # from the lower, the higher


def require_line(circuit: LoweredCircuit, name: str) -> None:
    is_far = (circuit.controls != NO_CONTROL) & (np.abs(circuit.controls - circuit.targets) > 1)
    if is_far.any():
        low, high = sorted([circuit.controls[is_far][0], circuit.targets[is_far][0]])
        raise InputError(
            f"{name} is not on a line: a gate joins qubits {low} and {high}. Use gates between "
            "neighbours only, as the topology 'brick' does."
        )


def require_shallow(layers: int, name: str) -> None:
    if layers > MAX_LAYERS:
        raise InputError(
            f"{name} has {layers:,} layers of two-qubit gates, and past {MAX_SYSTEM_QUBITS} qubits "
            f"the limit is {MAX_LAYERS}, since each doubles the cost. Use fewer, or learn a "
            "shorter time and repeat the learned circuit."
        )


def u_matrices(angles: np.ndarray) -> np.ndarray:
    """Return the `u` gate of each row of theta, phi and lambda."""
    cos, sin = np.cos(angles[:, 0] / 2), np.sin(angles[:, 0] / 2)
    phi, lam = np.exp(1j * angles[:, 1:].T)
    return np.stack([cos, -lam * sin, phi * sin, phi * lam * cos], axis=1).reshape(-1, 2, 2)


def on_pair(lower: np.ndarray, higher: np.ndarray) -> np.ndarray:
    """Return the Kronecker products of 2 x 2 matrices."""
    product = lower[..., :, None, :, None] * higher[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], 4, 4)
