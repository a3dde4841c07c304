"""Circuits for states that may be mixed. A mixed one is part of a pure state on more qubits."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister

from qnfl_qiskit.circuits.overlap import OverlapTest
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.preparation import prepare_matrix
from qnfl_qiskit.data.densities import square_roots
from qnfl_qiskit.support.errors import InputError

MAX_PURIFIED_QUBITS = 6
PURIFIED = "state preparation"


def prepare_purified(state: np.ndarray, d: int, fit: bool = True) -> QuantumCircuit:
    """Leave a vector or a density matrix, whose system has dimension d, on the first qubits.

    Any further qubits purify it, and are not to be measured.
    """
    if state.ndim == 2 and len(state) > 2**MAX_PURIFIED_QUBITS:
        raise InputError(
            f"A mixed state on {qubits_for(len(state))} qubits is too large to prepare in a "
            f"circuit: the limit is {MAX_PURIFIED_QUBITS}, reference included. Train without shots."
        )
    (root,) = square_roots(state[None])
    if root.shape[1] == 1:
        return prepare_matrix(root.reshape(-1, d).T, fit)
    empty = 2 ** qubits_for(root.shape[1]) - root.shape[1]
    return prepare_matrix(np.pad(root, ((0, 0), (0, empty))), fit)


def require_swap_test(test: OverlapTest) -> None:
    if test.qubits(1) == 1:
        raise InputError(
            f"The overlap {test.name} undoes each output's preparation, and a mixed state has none "
            "to undo. Use destructive-swap."
        )


def compared_with(
    test: OverlapTest, circuit: QuantumCircuit, qubits: Sequence[int], expected: QuantumCircuit
) -> QuantumCircuit:
    """Like `test.circuit`, but `expected` may have further qubits, which purify its state."""
    if expected.num_qubits == len(qubits):
        return test.circuit(circuit, qubits, expected)
    whole = test.circuit(circuit, qubits, QuantumCircuit(len(qubits)))
    (other,) = (register for register in whole.qregs if register.name == "expected")
    whole.add_register(rest := QuantumRegister(expected.num_qubits - len(qubits), "purifying"))
    return whole.compose(expected, [*other, *rest], front=True)
