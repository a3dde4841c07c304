"""The loss on mixed pairs from Aer, which runs the circuit on each input's purification."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer.library import SaveStatevector

from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.native import for_aer
from qnfl_qiskit.compiling.preparation import prepare_matrix
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.losses.aer_check import AerCheck, aer_check
from qnfl_qiskit.losses.statevector import StatevectorLoss


class MixedStatevectorLoss(StatevectorLoss):
    def __init__(
        self, data: MixedSet, lowered: LoweredCircuit, aer_options: Mapping[str, Any] | None = None
    ) -> None:
        self._data, self._distances = data, data.distances(np.eye(data.dimension))
        inputs = [prepare_matrix(matrix, fit=False) for matrix in _purifications(data)]

        def after_inputs(ansatz: QuantumCircuit) -> list[QuantumCircuit]:
            return [for_aer(each.compose(ansatz, range(ansatz.num_qubits))) for each in inputs]

        self._run_with(lowered, len(data), aer_options, lambda: after_inputs(lowered.shiftable))
        for circuit in self._shiftable:
            circuit.append(SaveStatevector(circuit.num_qubits), circuit.qubits)
        self.circuits = Circuits("loss", lambda: after_inputs(lowered.circuit))

    @property
    def span(self) -> Any:  # type: ignore[override]
        return self._data.span

    def _mean_losses(self, runs: list[Any]) -> np.ndarray:
        states = np.array([run.data.statevector for run in runs])
        count, terms, references, d = self._data.roots.shape
        made = states.reshape(count, len(runs) // count, -1, references * d)[:, :, :terms]
        return np.array([self._distances.losses_at(row).mean() for row in made.swapaxes(0, 1)])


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
