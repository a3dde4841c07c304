"""What the methods on shots share: a schedule within the budget, and the last measurement."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.requests import Batch, Plan
from qnfl_qiskit.losses.objective import NOISE_REMARK
from qnfl_qiskit.losses.sampled import SampledLoss
from qnfl_qiskit.methods.method import Method, Outcome
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State, Stop, StopReason
from qnfl_qiskit.support.errors import InputError

_REMEDIES = {
    StopReason.FINISHED: "Raise the budget; if that does not help, use more layers.",
    StopReason.BUDGET: "The budget is spent: raise it.",
    StopReason.MAX_ITERATIONS: "It took all its steps: raise max_iterations or the budget.",
    StopReason.CALLBACK: "The callback stopped the run.",
    StopReason.INTERRUPTED: "The run was interrupted, and these are the last angles it reached.",
}


@dataclass(frozen=True)
class Schedule:
    """How a method shares out its shots. A last job measures the result.

    Attributes:
        jobs: The most jobs before that one.
        rows: The most angle settings in all of them, each of which every sample is run at.
        shots, final_shots: For each circuit and setting, in training and in the last job.
        steps: The most steps, after which the run ends for the reason `ending`.
    """

    jobs: int
    rows: int
    shots: int
    final_shots: int
    steps: int
    ending: StopReason


class MeasuredMonitor(Monitor):
    """Keeps a run to its schedule. It ends at `latest`, as the lowest noisy loss is mostly luck."""

    def __init__(
        self, schedule: Schedule, state: State, callback: Callback | None, progress: bool | None
    ) -> None:
        super().__init__(state, tol=None, max_iterations=None, callback=callback, progress=progress)
        self.schedule, self.latest = schedule, state.angles

    def spend(self, rows: int) -> int:
        """Count angle settings that are about to be run, and return the shots for each."""
        if self.schedule.steps == 0:
            raise Stop(self.schedule.ending)
        if self.evaluations + rows > self.schedule.rows:
            raise Stop(StopReason.BUDGET)
        self.evaluations += rows
        return self.schedule.shots

    def step(self, loss: float, following: np.ndarray, at: np.ndarray | None = None) -> None:
        """Note the loss that was measured, by default at the latest angles, and move on."""
        if at is not None:
            self.latest = at
        self.record(self.latest, loss)
        self.latest = np.array(following)
        if len(self.history) >= self.schedule.steps:
            raise Stop(self.schedule.ending)


class Measured(Method[SampledLoss, MeasuredMonitor]):
    goes_on_from_angles = False

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return backend.takes_shots

    @abstractmethod
    def schedule(self, loss: SampledLoss) -> Schedule: ...

    def plan(self, objective: SampledLoss) -> Plan:
        schedule = self.schedule(objective)
        training = Batch(schedule.jobs, schedule.rows * len(objective.data), schedule.shots)
        last = Batch(1, objective.measured_circuits, schedule.final_shots)
        return Plan(objective.circuits, [training, last])

    def monitor(
        self, objective: SampledLoss, state: State, callback: Callback | None, progress: bool | None
    ) -> MeasuredMonitor:
        return MeasuredMonitor(self.schedule(objective), state, callback, progress)

    def conclude(self, objective: SampledLoss, monitor: MeasuredMonitor) -> Outcome:
        reason = monitor.stop_reason
        measured = objective.measure(monitor.latest, monitor.schedule.final_shots)
        assert measured.floor is not None
        if reason == StopReason.CALLBACK:
            monitor.history[-1] = measured.loss.value
        else:
            with suppress(Stop):
                monitor.record(monitor.latest, measured.loss.value)
        remarks = []
        if not measured.resolves:
            remarks.append(f"Not converged. {NOISE_REMARK}")
        elif not measured.at_floor:
            remarks.append(
                "Not converged: the loss lies more than two standard errors above the noise floor. "
                + _REMEDIES[reason]
            )
        return Outcome(
            parameters=monitor.latest,
            loss=measured.loss.value,
            stderr=measured.loss.stderr,
            noise_floor=measured.floor.value,
            noise_floor_stderr=measured.floor.stderr,
            converged=measured.at_floor,
            stop_reason=reason,
            history=monitor.history,
            evaluations=monitor.evaluations + 1,
            overlap=objective.test.name,
            remarks=remarks,
        )

    def refuse_budget(self, least: int) -> NoReturn:
        raise InputError(
            f"A budget of {self.options['budget']:,} is too small: {self.name} needs at least "
            f"{least:,} shots here. Raise budget, which counts all shots, or lower shots, which is "
            "for each circuit."
        )
