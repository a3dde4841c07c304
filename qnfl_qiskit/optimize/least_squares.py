"""Levenberg-Marquardt, for valleys that are too narrow for L-BFGS."""

from collections.abc import Callable, Iterator

import numpy as np

from qnfl_qiskit.optimize.lbfgs import Iterate

Residuals = Callable[[np.ndarray], tuple[np.ndarray, Callable[[], np.ndarray]]]
"""Gives real residuals, and a function for their Jacobian with a row for each parameter."""

_MOST_DAMPING = 1e4
_STALL_STEPS = 5


def levenberg_marquardt(
    function: Residuals, start: np.ndarray, *, stall: float = 1e-8
) -> Iterator[Iterate]:
    """Yield the start and each step, with the sum of squares, right after `function` ran there.

    It ends by itself when no step lowers that, or five together lower it by less than the share
    `stall`.
    """
    x, damping = np.array(start, dtype=float), 0.3
    residual, linearize = function(x)
    values = [float(residual @ residual)]
    while True:
        yield Iterate(x, values[-1], None)
        if len(values) > _STALL_STEPS and values[-1] >= (1 - stall) * values[-1 - _STALL_STEPS]:
            return
        jacobian = linearize()
        curvature, gradient = jacobian @ jacobian.T, jacobian @ residual
        unit = np.eye(len(x)) * (np.trace(curvature) / len(x) or 1.0)
        while True:
            trial = x - np.linalg.solve(curvature + damping * unit, gradient)
            residual, linearize = function(trial)
            if residual @ residual < values[-1]:
                break
            if (damping := 4 * damping) > _MOST_DAMPING:
                return
        x, damping = trial, max(damping / 4, 1e-13)
        values.append(float(residual @ residual))
