"""The two ways to train a network, each with the coordinates that suit it."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import ClassVar

from qnfl_qiskit.dqnn.losses import AngleLoss, PolarLoss
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.methods.descent import Stepping
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.optimize.monitor import Monitor

_SHORTEST_STEP = 1e-9
_STEP_TOLERANCE = 1e-2


class NetworkMethod(Stepping):
    loss_type: ClassVar[type[AngleLoss]]


class PolarLbfgs(NetworkMethod):
    name = "lbfgs"
    loss_type = PolarLoss
    max_iterations = 10_000

    def steps(self, objective: Objective, monitor: Monitor) -> Iterator[Iterate]:
        function = monitor.counting(objective.value_and_gradient)
        return lbfgs(function, monitor.angles, **self.options.get("lbfgs", {}))


class Ascent(NetworkMethod):
    """The paper's method: all angles follow the gradient, to the cost's first maximum along it."""

    name = "ascent"
    loss_type = AngleLoss
    max_iterations = 1000

    def steps(self, objective: Objective, monitor: Monitor) -> Iterator[Iterate]:
        def along(step: Iterate, length: float) -> float:
            x = step.x - length * step.gradient
            return monitor.counting(objective.value)(x) if length else step.value

        x, length = monitor.angles, 1.0
        while True:
            step = Iterate(x, *monitor.counting(objective.value_and_gradient)(x))
            yield step
            length = _first_minimum(cache(partial(along, step)), step.value, length)
            if not length:
                return
            x = x - length * step.gradient


METHODS: dict[str, type[NetworkMethod]] = {each.name: each for each in (PolarLbfgs, Ascent)}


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
