"""Columns on one or two qubits in closed form, which needs neither a search nor compiling."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.synthesis import OneQubitEulerDecomposer, two_qubit_cnot_decompose

from qnfl_qiskit.circuits.synthesis import TOLERANCE, Block, applied, completed

_YY = np.fliplr(np.diag([-1, 1, 1, -1]))
_ZZ = np.array([1, -1, -1, 1])
_as_u = OneQubitEulerDecomposer("U")


def closed_form_block(columns: np.ndarray) -> Block | None:
    """Return the shortest circuit, up to a phase for each column. None if it takes a search."""
    circuit = _circuit(columns) if len(columns) <= 4 else None
    if circuit is None:
        return None
    made = applied(circuit, np.eye(*columns.shape))
    # Qiskit rounds nearly special gates to special ones.
    error = np.linalg.norm(made - columns * np.sign(np.vecdot(columns.T, made.T)))
    return Block(circuit, made) if error <= TOLERANCE / 100 else None


def _circuit(columns: np.ndarray) -> QuantumCircuit | None:
    if len(columns) == 2:
        return _as_u(completed(columns), simplify=False)
    if columns.shape[1] == 1:
        high, amplitudes, low = np.linalg.svd(columns.reshape(2, 2))
        circuit = QuantumCircuit(2)
        circuit.u(2 * np.arctan2(amplitudes[1], amplitudes[0]), 0, 0, 0)
        circuit.cx(0, 1)
        for qubit, basis in enumerate([low.T, high]):
            circuit.compose(_as_u(basis, simplify=False), [qubit], inplace=True)
        return circuit
    unitary = completed(columns)
    form = unitary.T @ _YY @ unitary / np.sqrt(np.linalg.det(unitary) + 0j)
    # The diagonal holds the columns' concurrences. Fewer than two CNOTs leave them all equal.
    if np.ptp(np.abs(form.diagonal()[: columns.shape[1]])) <= TOLERANCE:
        return None
    # These phases on the columns let two do (Shende, Markov and Bullock, PRA 69, 062321).
    angle = -np.angle(form[0, 3] + form[1, 2].conj())
    circuit = two_qubit_cnot_decompose(unitary * np.exp(0.5j * angle * _ZZ))
    return circuit if circuit.count_ops().get("cx") == 2 else None
