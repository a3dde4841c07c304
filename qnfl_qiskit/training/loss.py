"""`FidelityLoss`: one loss, whichever backend computes or measures it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.registry import Backend, resolve_backend
from qnfl_qiskit.circuits.overlap import Estimate
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.lowering import LoweredCircuit
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training.choices import choose_model
from qnfl_qiskit.training.exact_loss import ExactLoss
from qnfl_qiskit.training.exact_methods import Differentiable


class FidelityLoss:
    """The loss 1 - mean |<output|(V x I)|input>|^2 of an ansatz V on a training set.

    Call it with angles in the order of `ansatz.parameters`.

    Args:
        data: The training set.
        ansatz: Any unitary circuit on the system qubits; by default U3+CNOT as in `train`.
        backend: A name, an entry of `backends.yaml`, or a Qiskit `BackendV2`.
        backends: The file with those entries, if not the working folder's.
    """

    def __init__(
        self,
        data: TrainingSet,
        ansatz: QuantumCircuit | None = None,
        backend: Any = "exact",
        *,
        backends: str | Path | None = None,
    ) -> None:
        self.backend = resolve_backend(backend, backends)
        self.data = data
        self._ansatz = choose_model(data, ansatz, for_device=self.backend.is_device).ansatz
        self._loss = noiseless_loss(data, self._ansatz, self.backend)

    @property
    def ansatz(self) -> QuantumCircuit:
        return self._ansatz.circuit.copy()

    @property
    def num_parameters(self) -> int:
        return self._ansatz.num_parameters

    @property
    def circuits(self) -> list[QuantumCircuit]:
        """On Aer and devices: a transpiled, still parameterized circuit for each sample."""
        if not hasattr(self._loss, "circuits"):
            raise InputError("The exact backend runs no circuits. Use Aer or a device.")
        return self._loss.circuits

    def __call__(self, parameters: ArrayLike) -> float:
        return self.estimate(parameters).value

    def estimate(self, parameters: ArrayLike) -> Estimate:
        """Return the loss as `.value`, with its standard error `.stderr` (0 without shots)."""
        return Estimate(self._loss.value(self._ansatz.check_parameters(parameters)), 0.0)

    def value_and_gradient(self, parameters: ArrayLike) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient: by a reverse sweep on `exact`, else by shifts."""
        return self._loss.value_and_gradient(self._ansatz.check_parameters(parameters))

    def as_neural_network(self) -> Any:
        """Return this loss as a qiskit-machine-learning `NeuralNetwork`, for its connectors."""
        from qnfl_qiskit.training.neural_network import LossNetwork

        return LossNetwork(self, self.num_parameters)


def noiseless_loss(data: TrainingSet, ansatz: LoweredCircuit, backend: Backend) -> Differentiable:
    if backend.kind == "exact":
        return ExactLoss(data, ansatz)
    from qnfl_qiskit.training.statevector_loss import StatevectorLoss

    return StatevectorLoss(data, ansatz, backend.options)
