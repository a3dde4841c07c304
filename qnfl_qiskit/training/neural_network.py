"""The loss as a qiskit-machine-learning network, for its connectors and trainers."""

from typing import Any, Protocol

import numpy as np
from qiskit_machine_learning.neural_networks import NeuralNetwork


class _Loss(Protocol):
    def __call__(self, parameters: np.ndarray, /) -> float: ...

    def value_and_gradient(self, parameters: np.ndarray, /) -> tuple[float, np.ndarray]: ...


class LossNetwork(NeuralNetwork):
    """A network whose weights are the ansatz's parameters and whose one output is the loss.

    It has no inputs, since the training states are part of the loss. A batch of empty inputs gets
    the same row repeated, from one evaluation.
    """

    def __init__(self, loss: _Loss, num_parameters: int) -> None:
        super().__init__(num_inputs=0, num_weights=num_parameters, sparse=False, output_shape=1)
        self._loss = loss

    def _forward(self, input_data: np.ndarray | None, weights: Any) -> np.ndarray:
        return np.full((_batch_size(input_data), 1), self._loss(weights))

    def _backward(self, input_data: np.ndarray | None, weights: Any) -> tuple[None, np.ndarray]:
        _, gradient = self._loss.value_and_gradient(weights)
        return None, np.tile(gradient, (_batch_size(input_data), 1, 1))


def _batch_size(input_data: np.ndarray | None) -> int:
    return 1 if input_data is None else len(input_data)
