"""A network's exact loss, 1 - cost, in the two kinds of coordinates that training uses."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from qnfl_qiskit.dqnn.layers import Averaged, Chain
from qnfl_qiskit.dqnn.network import Network, angle_gradients, chain_of, nearest_network, split
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.support.linalg import polar_gradient
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.widths import stack_shapes


class AngleLoss(Objective):
    """In the paper's angles."""

    moments: Averaged
    _chain: Chain

    def __init__(self, widths: Sequence[int], moments: Averaged | None = None) -> None:
        """The moments may be set later, when they have been measured."""
        self._widths, self._shapes = widths, stack_shapes(widths)
        if moments is not None:
            self.moments = moments

    def running(self) -> AbstractContextManager[object]:
        return one_blas_thread(4 ** max(self._widths))

    def coordinates(self, network: Network) -> np.ndarray:
        return network.angles

    def network(self, parameters: np.ndarray) -> Network:
        return Network.from_angles(self._widths, parameters)

    def chain_at(self, parameters: np.ndarray) -> Chain:
        """Return the channel at a step, which is where the gradient was last taken."""
        return self._chain

    def value(self, parameters: np.ndarray) -> float:
        return 1 - chain_of(split(parameters, self._shapes)).cost(self.moments)

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        stacks = split(parameters, self._shapes)
        self._chain = chain_of(stacks)
        cost, cotangents = self._chain.cost_and_gradient(self.moments)
        return 1 - cost, -_flat(angle_gradients(stacks, self._chain, cotangents))


class PolarLoss(AngleLoss):
    """In a free complex matrix per perceptron, whose polar factor is the isometry.

    The angles are badly scaled coordinates for the same thing, and need many times the steps.
    """

    def coordinates(self, network: Network) -> np.ndarray:
        return _flat(network.chain.isometries)

    def network(self, parameters: np.ndarray) -> Network:
        return nearest_network(self._widths, self._matrices(parameters))

    def value(self, parameters: np.ndarray) -> float:
        return self.value_and_gradient(parameters)[0]

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        factors = [np.linalg.svd(free, full_matrices=False) for free in self._matrices(parameters)]
        self._chain = Chain([left @ right for left, _, right in factors])
        cost, cotangents = self._chain.cost_and_gradient(self.moments)
        return 1 - cost, -_flat(list(map(polar_gradient, factors, cotangents)))

    def _matrices(self, parameters: np.ndarray) -> list[np.ndarray]:
        return split(parameters.view(complex), [(count, d, d // 2) for count, d, _ in self._shapes])


def _flat(stacks: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([stack.ravel() for stack in stacks]).view(float)
