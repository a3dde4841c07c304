"""The two ways to train. Each lowers the loss 1 - cost, in coordinates of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from qnfl_qiskit.dqnn.layers import Chain, Moments
from qnfl_qiskit.dqnn.network import Network, angle_gradients, chain_of, nearest_network, split
from qnfl_qiskit.dqnn.widths import stack_shapes
from qnfl_qiskit.optimize.lbfgs import Point, lbfgs
from qnfl_qiskit.support.linalg import polar_gradient

_SHORTEST_STEP = 1e-9
_STEP_TOLERANCE = 1e-2


class Method(ABC):
    """One run. Whenever `steps` yields a point, `chain` is the network's channel there."""

    max_iterations: int

    def __init__(self, network: Network, moments: Moments) -> None:
        self.chain = network.chain
        self.evaluations = 0
        self._first = network
        self._moments = moments

    @property
    @abstractmethod
    def start(self) -> np.ndarray: ...

    @abstractmethod
    def steps(self) -> Iterator[Point]:
        """Yield the start and then each step, until the loss is at a minimum."""

    @abstractmethod
    def network_at(self, x: np.ndarray) -> Network: ...


class Ascent(Method):
    """The paper's method: all angles follow the gradient, to the first maximum along it."""

    max_iterations = 1000

    @property
    def start(self) -> np.ndarray:
        return self._first.angles

    def steps(self) -> Iterator[Point]:
        x, length = self.start, 1.0
        while True:
            point = Point(x, *self.loss_and_gradient(x))
            yield point
            length = _first_minimum(self._loss_along(point), point.value, length)
            if not length:
                return
            x = x - length * point.gradient

    def network_at(self, x: np.ndarray) -> Network:
        return Network.from_angles(self._first.widths, x)

    def loss_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        self.evaluations += 1
        stacks = split(x, stack_shapes(self._first.widths))
        self.chain = chain_of(stacks)
        cost, slopes = self.chain.cost_and_gradient(self._moments)
        gradients = angle_gradients(stacks, self.chain, slopes)
        return 1 - cost, -np.concatenate([gradient.ravel() for gradient in gradients])

    def _loss_along(self, point: Point) -> Callable[[float], float]:
        shapes = stack_shapes(self._first.widths)

        @cache
        def loss(length: float) -> float:
            if length == 0:
                return point.value
            self.evaluations += 1
            return 1 - chain_of(split(point.x - length * point.gradient, shapes)).cost(
                self._moments
            )

        return loss


class PolarLbfgs(Method):
    """L-BFGS on a free complex matrix per perceptron, whose polar factor is the isometry.

    The angles L are badly scaled coordinates for the same thing, and need many times the steps.
    """

    max_iterations = 10_000

    @property
    def start(self) -> np.ndarray:
        return _flat(list(self._first.chain.isometries))

    def steps(self) -> Iterator[Point]:
        return lbfgs(self.loss_and_gradient, self.start)

    def network_at(self, x: np.ndarray) -> Network:
        return nearest_network(self._first.widths, self._matrices(x))

    def loss_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        self.evaluations += 1
        factors = [np.linalg.svd(free, full_matrices=False) for free in self._matrices(x)]
        self.chain = Chain([left @ right for left, _, right in factors])
        cost, slopes = self.chain.cost_and_gradient(self._moments)
        gradients = [polar_gradient(*each) for each in zip(factors, slopes, strict=True)]
        return 1 - cost, -_flat(gradients)

    def _matrices(self, x: np.ndarray) -> list[np.ndarray]:
        shapes = [(count, d, d // 2) for count, d, _ in stack_shapes(self._first.widths)]
        return split(x.view(complex), shapes)


METHODS: dict[str, type[Method]] = {"lbfgs": PolarLbfgs, "ascent": Ascent}


def _flat(stacks: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([stack.ravel() for stack in stacks]).view(float)


def _first_minimum(loss: Callable[[float], float], at_zero: float, length: float) -> float:
    """Return the step to the nearest minimum, or 0. A search without a bracket can go uphill."""
    from scipy.optimize import minimize_scalar

    while not loss(length) < at_zero:
        length /= 2
        if length < _SHORTEST_STEP:
            return 0
    shorter = 0.0
    while loss(2 * length) < loss(length):
        shorter, length = length, 2 * length
    if loss(2 * length) == loss(length):
        return length
    bracket = (shorter, length, 2 * length)
    return float(minimize_scalar(loss, bracket, options={"xtol": _STEP_TOLERANCE}).x)
