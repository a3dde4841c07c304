"""Circuits for states that may be mixed. A mixed one is part of a pure state on more qubits."""

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.preparation import prepare_matrix
from qnfl_qiskit.data.densities import square_roots
from qnfl_qiskit.support.errors import InputError

MAX_PURIFIED_QUBITS = 6


def prepare_purified(state: np.ndarray, d: int, fit: bool = True) -> QuantumCircuit:
    """Leave a vector or a density matrix, whose system has dimension d, on the first qubits.

    Any further qubits purify it, and are not to be measured.
    """
    if state.ndim == 2 and len(state) > 2**MAX_PURIFIED_QUBITS:
        raise InputError(
            f"A mixed state on {qubits_for(len(state))} qubits is too large to prepare in a "
            f"circuit: the limit is {MAX_PURIFIED_QUBITS}, reference included. Train on exact."
        )
    (root,) = square_roots(state[None])
    if root.shape[1] == 1:
        return prepare_matrix(root.reshape(-1, d).T, fit)
    empty = 2 ** qubits_for(root.shape[1]) - root.shape[1]
    return prepare_matrix(np.pad(root, ((0, 0), (0, empty))), fit)
