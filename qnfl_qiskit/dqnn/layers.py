"""The network as a chain of channels, one a layer, and the gradient of its cost.

A perceptron's fresh qubit starts in |0>, so only the even columns of its unitary matter: an
isometry W of 2D x D, for D input levels. A layer is the stack of its perceptrons' W. Operators
travel as flat rows, on which a layer acts as one matrix.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.support.linalg import adjoint


class Moments(NamedTuple):
    """All that the mean fidelity needs of pairs: it is Re sum_k Tr(outputs_k^H E(inputs_k))."""

    inputs: np.ndarray
    outputs: np.ndarray

    def cost_and_cotangent(self, made: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the cost of a channel that makes these rows of `inputs`, and its gradient."""
        return float(np.vdot(self.outputs, made).real), self.outputs


class Residuals(NamedTuple):
    """The same for mixed outputs, whose cost is `top` - sum_k |outputs_k - E(inputs_k)|^2 / 2."""

    inputs: np.ndarray
    outputs: np.ndarray
    top: float = 1.0

    def cost_and_cotangent(self, made: np.ndarray) -> tuple[float, np.ndarray]:
        missing = self.outputs - made
        return self.top - float(np.vdot(missing, missing).real) / 2, missing


Averaged = Moments | Residuals


class Layer:
    """One layer's channel: `rows @ layer.matrix` are the operators after it."""

    def __init__(self, isometries: np.ndarray) -> None:
        width, _, levels = isometries.shape
        self._shape = (2**width, levels)
        # [j, b]: what perceptron j does to the inputs when its own qubit reads b
        self._branches = isometries.reshape(width, levels, 2, levels).transpose(0, 2, 1, 3)
        # [j][o]: the same for perceptrons 0 to j together, when their qubits read o
        self._products = [self._branches[0]]
        for branches in self._branches[1:]:
            product = branches[:, None] @ self._products[-1]
            self._products.append(product.reshape(-1, levels, levels))
        self._kraus = self._products[-1].transpose(0, 2, 1).reshape(-1, levels)
        choi = (self._kraus @ self._kraus.conj().T).reshape(self._shape * 2)
        self.matrix = choi.transpose(1, 3, 0, 2).reshape(levels**2, -1)

    def pull_back(self, cotangent: np.ndarray) -> np.ndarray:
        """Turn the cost's gradient in `matrix` into its gradient in the isometries."""
        outcomes, levels = self._shape
        choi = cotangent.reshape(levels, levels, outcomes, outcomes).transpose(2, 0, 3, 1)
        kraus = choi.reshape(outcomes * levels, -1) @ (2 * self._kraus)
        product = kraus.reshape(outcomes, levels, levels).transpose(0, 2, 1)
        gradient = np.empty((len(self._branches), levels, 2, levels), complex)
        branches = gradient.transpose(0, 2, 1, 3)
        for j in range(len(branches) - 1, 0, -1):
            product = product.reshape(2, -1, levels, levels)
            branches[j] = (product @ adjoint(self._products[j - 1])).sum(axis=1)
            product = (adjoint(self._branches[j])[:, None] @ product).sum(axis=0)
        branches[0] = product
        return gradient.reshape(-1, 2 * levels, levels)


class Chain:
    """The layers of a network. Work and memory grow linearly with their number."""

    def __init__(self, isometries: Sequence[np.ndarray]) -> None:
        self.isometries = isometries
        self._layers = [Layer(stack) for stack in isometries]

    def forward(self, rows: np.ndarray) -> np.ndarray:
        for layer in self._layers:
            rows = rows @ layer.matrix
        return rows

    def choi(self) -> np.ndarray:
        """Return the whole channel's Choi matrix, with the input as the high index."""
        matrix = reduce(np.matmul, (layer.matrix for layer in self._layers))
        return reshuffled(matrix, *map(math.isqrt, matrix.shape))

    def cost(self, moments: Averaged) -> float:
        return moments.cost_and_cotangent(self.forward(moments.inputs))[0]

    def cost_and_gradient(self, moments: Averaged) -> tuple[float, list[np.ndarray]]:
        """Return the cost and, for each layer, dC/dRe W + i dC/dIm W."""
        states = [moments.inputs]
        for layer in self._layers:
            states.append(states[-1] @ layer.matrix)
        cost, observables = moments.cost_and_cotangent(states.pop())
        gradients = []
        for layer in reversed(self._layers):
            gradients.append(layer.pull_back(states.pop().conj().T @ observables))
            if states:
                observables = (observables.conj() @ layer.matrix.T).conj()
        return cost, gradients[::-1]


def reshuffled(matrix: np.ndarray, inputs: int, outputs: int) -> np.ndarray:
    """Turn a matrix that acts on rows of operators into a Choi matrix."""
    return (
        matrix.reshape(inputs, inputs, outputs, outputs)
        .swapaxes(1, 2)
        .reshape(inputs * outputs, -1)
    )
