"""Methods for a loss that is computed exactly: on our engine, or on Aer's statevectors."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.methods.method import CUT_SHORT, Method, ObjectiveT, Outcome
from qnfl_qiskit.optimize.adam import PROTOCOL_STEPS, adam
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State, StopReason
from qnfl_qiskit.support.display import counted

ROUNDING = 1e-12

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


class Descent(Method[ObjectiveT, Monitor]):
    """It keeps its best step, and has converged when that is within `tol`."""

    goes_on_from_angles = True
    may_change = ("max_iterations",)
    max_iterations: int | None = 5000

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return not backend.takes_shots

    @property
    def defaults(self) -> Mapping[str, Any]:
        return {"max_iterations": self.max_iterations}

    def monitor(
        self, objective: ObjectiveT, state: State, callback: Callback | None, progress: bool | None
    ) -> Monitor:
        limits = {"tol": self.option("tol"), "max_iterations": self.option("max_iterations")}
        return Monitor(state, **limits, callback=callback, progress=progress)

    def conclude(self, objective: ObjectiveT, monitor: Monitor) -> Outcome:
        reason, loss, remarks = monitor.stop_reason, monitor.loss, []
        if reason == StopReason.MINIMUM and max(self.option("tol"), loss) < ROUNDING:
            remarks.append(
                "Not converged: tol lies below float64's rounding of the loss. Raise tol."
            )
        elif reason != StopReason.TOLERANCE:
            loss = objective.value(monitor.angles)
            steps = counted(max(len(monitor.history) - 1, 0), "step")
            remarks.append("Not converged: " + _REMEDIES[reason].format(steps=steps))
        return Outcome(
            parameters=monitor.angles,
            loss=loss,
            converged=reason == StopReason.TOLERANCE,
            stop_reason=reason,
            history=monitor.history,
            evaluations=monitor.evaluations,
            remarks=remarks,
        )

    def can_go_on(self, reason: StopReason, history: Sized) -> bool:
        limit = self.option("max_iterations")
        has_steps_left = limit is None or len(history) <= limit
        return has_steps_left and reason in (*CUT_SHORT, StopReason.MAX_ITERATIONS)


class Stepping(Descent[Objective]):
    @abstractmethod
    def steps(self, objective: Objective, monitor: Monitor) -> Iterator[Iterate]:
        """Yield the start and then each step, until the loss is at a minimum."""

    def run(self, objective: Objective, monitor: Monitor, rng: np.random.Generator) -> None:
        for step in self.steps(objective, monitor):
            monitor.record(step.x, step.value)
        monitor.stop_reason = StopReason.MINIMUM


class Lbfgs(Stepping):
    name = "lbfgs"

    def steps(self, objective: Objective, monitor: Monitor) -> Iterator[Iterate]:
        return lbfgs(monitor.counting(objective.value_and_gradient), monitor.angles)


class Adam(Stepping):
    """The protocol of Mandl et al., who start near zero."""

    name = "adam"
    max_iterations = PROTOCOL_STEPS

    def start(self, ansatz: LoweredCircuit, rng: np.random.Generator) -> np.ndarray:
        qubits, count = ansatz.num_qubits, ansatz.num_parameters
        layers = count / (3 * qubits)
        return rng.normal(0, 1 / math.sqrt((qubits + 3) * layers), count)

    def steps(self, objective: Objective, monitor: Monitor) -> Iterator[Iterate]:
        return adam(monitor.counting(objective.value_and_gradient), monitor.angles)
