"""Methods for a loss that is computed exactly: on our engine, or on Aer's statevectors."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.methods.method import CUT_SHORT, Method, ObjectiveT, Outcome
from qnfl_qiskit.methods.restarts import QUICK_STALL, Restarts
from qnfl_qiskit.optimize.adam import PROTOCOL_STEPS, adam
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State, StopReason
from qnfl_qiskit.support.display import counted

ROUNDING = 1e-12
STEPS = 5000

_REMEDIES = {
    StopReason.MAX_ITERATIONS: "it reached max_iterations after {steps}. Raise that to go on.",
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
    may_change: tuple[str, ...] = ("max_iterations",)
    max_iterations: int | None = STEPS
    can_restart = False

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return not backend.takes_shots

    @property
    def defaults(self) -> Mapping[str, Any]:
        return {"max_iterations": self.max_iterations}

    @property
    def is_given_a_start(self) -> bool:
        return any(
            self.options.get(key) is not None for key in ("initial_point", "initial_circuit")
        )

    def step_limit(self, starts: int) -> int | None:
        return self.option("max_iterations")

    def monitor(
        self, objective: ObjectiveT, state: State, callback: Callback | None, progress: bool | None
    ) -> Monitor:
        goal = objective.span.goal(self.option("tol"))
        limits: dict[str, Any] = {"tol": goal, "max_iterations": self.step_limit(state.starts)}
        return Monitor(state, **limits, callback=callback, progress=progress)

    def conclude(self, objective: ObjectiveT, monitor: Monitor) -> Outcome:
        reason, loss, remarks = monitor.stop_reason, monitor.loss, []
        if (
            reason == StopReason.MINIMUM
            and max(self.option("tol"), objective.span.excess(loss)) < ROUNDING
        ):
            remarks.append(
                "Not converged: tol lies below float64's rounding of the loss. Raise tol."
            )
        elif reason != StopReason.TOLERANCE:
            loss = objective.value(monitor.angles)
            steps = counted(max(len(monitor.history) - 1, 0), "step")
            is_minimum = reason == StopReason.MINIMUM
            cause = self._tried(monitor) if is_minimum else _REMEDIES[reason].format(steps=steps)
            remarks.append(f"Not converged: {cause}")
        return Outcome(
            parameters=monitor.angles,
            loss=loss,
            converged=reason == StopReason.TOLERANCE,
            stop_reason=reason,
            history=monitor.history,
            evaluations=monitor.evaluations,
            starts=monitor.starts,
            remarks=remarks,
        )

    def can_go_on(self, reason: StopReason, state: State) -> bool:
        limit = self.step_limit(state.starts)
        has_steps_left = limit is None or len(state.history) <= limit
        return has_steps_left and reason in (*CUT_SHORT, StopReason.MAX_ITERATIONS)

    def _tried(self, monitor: Monitor) -> str:
        return (
            "its one start ended at a minimum above the tolerance, which may be a local one. "
            "Give restarts to try more."
        )

    def objection(self, problem: Any) -> str | None:
        if self.can_restart or not self.options["restarts"]:
            return super().objection(problem)
        return f"{self.name} makes one start. For restarts, use conditioned or lbfgs."


class Restarting(Descent[ObjectiveT]):
    """Starts again from a minimum above `tol`. Given a start, it does so only when asked."""

    may_change = ("max_iterations", "restarts")
    can_restart = True

    def step_limit(self, starts: int) -> int | None:
        """Each start adds its steps, unless the user has asked for fewer than the usual ones."""
        limit = self.option("max_iterations")
        return limit if limit < STEPS else limit * starts

    def further_starts(self, restarts: Restarts, monitor: Monitor) -> Iterator[np.ndarray]:
        starts = iter(restarts)
        while monitor.has_room and (start := next(starts, None)) is not None:
            monitor.starts, monitor.max_iterations = restarts.made, self.step_limit(restarts.made)
            yield start

    def restarts(
        self, ansatz: LoweredCircuit, monitor: Monitor, rng: np.random.Generator
    ) -> Restarts:
        count = self.options["restarts"]
        if count is None and self.is_given_a_start:
            count = 0
        self._restarts = Restarts(ansatz, rng, count, monitor.starts)
        return self._restarts

    def can_go_on(self, reason: StopReason, state: State) -> bool:
        has_more = reason == StopReason.MINIMUM and state.starts <= (self.options["restarts"] or 0)
        return super().can_go_on(StopReason.INTERRUPTED if has_more else reason, state)

    def _tried(self, monitor: Monitor) -> str:
        minima = self._restarts.minima
        if not minima:
            return "the loss stopped falling above the tolerance."
        if monitor.starts == 1:
            return super()._tried(monitor)
        tried = (
            f"it made {monitor.starts:,} starts, near the identity, at random and around the best."
        )
        alike = self._restarts.alike
        if alike >= 3:
            return (
                f"{tried} {alike} fresh ones ended at about this loss, so a lower one is unlikely."
            )
        return (
            f"{tried} They ended at different local minima, so more restarts may find a lower one."
        )


class Stepping(Descent[Objective]):
    @abstractmethod
    def steps(self, objective: Objective, monitor: Monitor) -> Iterator[Iterate]:
        """Yield the start and then each step, until the loss is at a minimum."""

    def run(self, objective: Objective, monitor: Monitor, rng: np.random.Generator) -> None:
        for step in self.steps(objective, monitor):
            monitor.record(step.x, step.value)
        monitor.stop_reason = StopReason.MINIMUM


class Lbfgs(Restarting[Any]):
    name = "lbfgs"

    def run(self, objective: Any, monitor: Monitor, rng: np.random.Generator) -> None:
        restarts, floor = self.restarts(objective.ansatz, monitor, rng), objective.span.floor

        @monitor.counting
        def function(x: np.ndarray) -> tuple[float, np.ndarray]:
            """Progress and minima are judged by their ratios, which a floor would flatten."""
            value, gradient = objective.value_and_gradient(x)
            return value - floor, gradient

        def follow(steps: Iterator[Iterate]) -> Iterate:
            for step in steps:
                monitor.record(step.x, step.value + floor)
            return step

        def note(end: Iterate) -> None:
            restarts.note(end, monitor.evaluations * objective.step_seconds)

        note(follow(lbfgs(function, monitor.angles)))
        for start in self.further_starts(restarts, monitor):
            end = follow(lbfgs(function, start, stall=QUICK_STALL))
            note(follow(lbfgs(function, end.x, stall=1e-4)) if restarts.is_promising(end) else end)
        if monitor.starts > 1:
            follow(lbfgs(function, monitor.angles))
        monitor.stop_reason = StopReason.MINIMUM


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
