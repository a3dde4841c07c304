"""Training where the loss is exact: on our engine, or on Aer's statevectors."""

from typing import Any, Protocol

import numpy as np

from qnfl_qiskit.data.analysis import analyze
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.methods.conditioned import Conditioned
from qnfl_qiskit.methods.outcome import Outcome
from qnfl_qiskit.optimize.adam import adam
from qnfl_qiskit.optimize.external import named_optimizer, run_external
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.optimize.monitor import Monitor, StopReason
from qnfl_qiskit.support.display import counted

_ROUNDING = 1e-12
_REMEDIES = {
    StopReason.MINIMUM: (
        "it ended at a minimum above the tolerance. Either the ansatz is too shallow (use more "
        "layers), or the pairs are noisy and fit no unitary exactly (raise tol)."
    ),
    StopReason.MAX_ITERATIONS: (
        "it reached max_iterations after {steps}. Raise that, or use more layers."
    ),
    StopReason.FINISHED: "the optimizer ended by its own rule. Give it more iterations.",
    StopReason.CALLBACK: "the callback stopped it after {steps}.",
    StopReason.INTERRUPTED: (
        "it was interrupted after {steps}, and these are the best angles so far. "
        "With an output folder, the same command goes on from them."
    ),
}


class Differentiable(Protocol):
    def value(self, parameters: np.ndarray, /) -> float: ...

    def value_and_gradient(self, parameters: np.ndarray, /) -> tuple[float, np.ndarray]: ...


def train_exactly(
    loss: Differentiable, optimizer: Any, tol: float, monitor: Monitor, rng: np.random.Generator
) -> Outcome:
    """Descend from `monitor.angles` with an optimizer's name or object."""
    start, conditioned = monitor.angles, None
    function = monitor.counting(loss.value_and_gradient)
    with monitor:
        if optimizer == "conditioned":
            assert isinstance(loss, ExactLoss)
            conditioned = Conditioned(loss, tol)
            conditioned.run(start, monitor)
            monitor.stop_reason = StopReason.MINIMUM
        elif optimizer in ("lbfgs", "adam"):
            for point in (lbfgs if optimizer == "lbfgs" else adam)(function, start):
                monitor.record(point.x, point.value)
            monitor.stop_reason = StopReason.MINIMUM
        else:
            if isinstance(optimizer, str):
                optimizer = named_optimizer(optimizer)
            run_external(optimizer, monitor.counting(loss.value), function, start, monitor, rng)

    converged = monitor.stop_reason == StopReason.TOLERANCE
    final = monitor.loss if converged else loss.value(monitor.angles)
    remarks = []
    if monitor.stop_reason == StopReason.MINIMUM and max(tol, monitor.loss) < _ROUNDING:
        final = monitor.loss
        remarks.append("Not converged: tol lies below float64's rounding of the loss. Raise tol.")
    elif not converged:
        steps = counted(max(len(monitor.history) - 1, 0), "step")
        remarks.append("Not converged: " + _REMEDIES[monitor.stop_reason].format(steps=steps))
        if conditioned is not None and final <= tol:
            remarks.append(
                "The loss is within the tolerance, but directions that the data touch only "
                "weakly are not yet learned."
            )
    if conditioned is not None and conditioned.misfit > _ROUNDING:
        # It is immune to ill-conditioning only on exact pairs: weak directions magnify their noise.
        remarks += analyze(conditioned.data).warnings
    return Outcome(
        parameters=monitor.angles,
        loss=final,
        converged=converged,
        stop_reason=monitor.stop_reason,
        history=monitor.history,
        evaluations=monitor.evaluations,
        remarks=remarks,
    )
