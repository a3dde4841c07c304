"""Mixed pairs on Aer, which runs the circuit on each input's purification."""

import dataclasses

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.native import for_aer
from qnfl_qiskit.compiling.preparation import prepare_matrix
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.losses.aer_check import AerCheck, aer_check


def after_inputs(data: MixedSet, ansatz: QuantumCircuit) -> list[QuantumCircuit]:
    inputs = (prepare_matrix(matrix, fit=False) for matrix in _purifications(data))
    return [for_aer(each.compose(ansatz, range(ansatz.num_qubits))) for each in inputs]


def mixed_aer_check(data: MixedSet, lowered: LoweredCircuit, parameters: np.ndarray) -> AerCheck:
    """Aer is compared with the engine on the purifications, and the loss is then the engine's."""
    unitary = unitary_of(lowered, parameters)
    rows = _purifications(data).mT.reshape(len(data), -1)
    check = aer_check(TrainingSet.from_checked(unitary, None, rows), lowered, parameters)
    return dataclasses.replace(check, loss=check.loss + data.loss_of(unitary))


def _purifications(data: MixedSet) -> np.ndarray:
    matrices = data.input_matrices
    empty = 2 ** qubits_for(matrices.shape[2]) - matrices.shape[2]
    return np.pad(matrices, ((0, 0), (0, 0), (0, empty)))
