"""The usual variational loops on a measured loss, which take one job a step."""

import sys
from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.backends.requests import Plan
from qnfl_qiskit.circuits.randomized import RANDOMIZED
from qnfl_qiskit.losses.objective import ESTIMATE_SHOTS
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.losses.sampled import SampledLoss
from qnfl_qiskit.methods.measured import Measured, MeasuredMonitor, Schedule
from qnfl_qiskit.optimize.adam import adam
from qnfl_qiskit.optimize.monitor import StopReason

UNLIMITED = sys.maxsize

_FINAL_SHARE = 0.05


class Pace(NamedTuple):
    """Angle settings in each step, and then the defaults.

    A tight budget lowers `shots` to `lean_shots`, then `steps` to `lean_steps`, then shots again.
    Shots are those of one value of the loss, so the samples share them.
    """

    step_rows: int
    steps: int
    shots: int
    lean_shots: int
    lean_steps: int


class Variational(Measured[SampledLoss]):
    def plan(self, objective: SampledLoss) -> Plan:
        return replace(super().plan(objective), compares_rows=True)

    def objection(self, problem: CircuitProblem) -> str | None:
        if self.options["overlap"] != RANDOMIZED:
            return super().objection(problem)
        problem.sampled(False, self.options)  # which first refuses pairs that it cannot measure
        return (
            f"{self.name} takes a job for each step, and overlap randomized needs only one in all. "
            "Use likelihood, or give a FidelityLoss with this overlap to your own optimizer."
        )

    def split_budget(self, loss: SampledLoss) -> tuple[int, int]:
        """Return the last job's shots for each circuit, and what that leaves for each sample."""
        budget, final_shots = self.options["budget"], -(-ESTIMATE_SHOTS // len(loss.data))
        if budget is None:
            return final_shots, UNLIMITED
        final_shots = max(1, min(final_shots, int(_FINAL_SHARE * budget) // loss.measured_circuits))
        return final_shots, (budget - final_shots * loss.measured_circuits) // len(loss.data)

    def require_rows(self, loss: SampledLoss, rows: int, shots: int) -> None:
        if self.split_budget(loss)[1] < rows * shots:
            least = rows * shots * len(loss.data) / (1 - _FINAL_SHARE)
            self.refuse_budget(int(least) + loss.measured_circuits)


class Paced(Variational):
    @abstractmethod
    def pace(self, loss: SampledLoss) -> Pace: ...

    def schedule(self, loss: SampledLoss) -> Schedule:
        pace, samples, limit = self.pace(loss), len(loss.data), self.options["max_iterations"]
        steps = pace.steps if limit is None else limit
        shots = self.options["shots"] or -(-pace.shots // samples)
        final_shots, spendable = self.split_budget(loss)
        ending = StopReason.MAX_ITERATIONS
        if self.options["budget"] is not None:
            if self.options["shots"] is None:
                per_row = spendable // pace.step_rows
                lean = min(-(-pace.lean_shots // samples), per_row // pace.lean_steps)
                shots = max(per_row // max(steps, 1), lean, 1)
            self.require_rows(loss, pace.step_rows, shots)
            affordable = spendable // shots // pace.step_rows
            if limit is None or affordable < steps:
                steps, ending = affordable, StopReason.BUDGET
        return Schedule(steps, steps * pace.step_rows, shots, final_shots, steps, ending)


class MeasuredAdam(Paced):
    name = "adam"

    def pace(self, loss: SampledLoss) -> Pace:
        return Pace(loss.gradient_rows, 120, 32, 8, 20)

    def run(
        self, objective: SampledLoss, monitor: MeasuredMonitor, rng: np.random.Generator
    ) -> None:
        measured: list[float] = []

        def function(x: np.ndarray) -> tuple[float, np.ndarray]:
            if measured:  # x is known now, and the run may end here without paying for its gradient
                monitor.step(measured[-1], x)
            shots = monitor.spend(objective.gradient_rows)
            value, gradient = objective.value_and_gradient(x, shots)
            measured.append(value)
            return value, gradient

        for _ in adam(function, monitor.latest):
            pass
