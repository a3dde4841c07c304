"""What the methods on shots share: a schedule within the budget, and the last measurement."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.requests import Batch, Plan
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.losses.measured import MeasuredLoss
from qnfl_qiskit.losses.objective import NOISE_REMARK, Measurement
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.method import CUT_SHORT, Method, Outcome
from qnfl_qiskit.methods.outlook import TRUSTED_ERROR, UNEVEN, foreseen, unevenness
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State, Stop, StopReason
from qnfl_qiskit.support.errors import InputError

LossT = TypeVar("LossT", bound=MeasuredLoss)

_MOST_HIDDEN = 0.1
_REMEDIES = {
    StopReason.FINISHED: (
        "The optimizer stopped by its own rule. Give it more steps, or more shots for each value."
    ),
    StopReason.BUDGET: "The budget is spent: raise it.",
    StopReason.MAX_ITERATIONS: "It took all its steps: raise max_iterations.",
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


class Measured(Method[LossT, MeasuredMonitor]):
    goes_on_from_angles = False

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return backend.takes_shots

    @classmethod
    def obstacle(cls, problem: CircuitProblem, options: Mapping[str, Any]) -> str | None:
        return "overlap tomography" if options["overlap"] == TOMOGRAPHY else None

    @abstractmethod
    def schedule(self, loss: LossT) -> Schedule: ...

    def plan(self, objective: LossT) -> Plan:
        schedule = self.schedule(objective)
        training = Batch(schedule.jobs, schedule.rows * len(objective.data), schedule.shots)
        last = Batch(1, objective.measured_circuits, schedule.final_shots)
        return Plan(objective.circuits, [training, last], lambda _: foreseen(objective))

    def monitor(
        self, objective: LossT, state: State, callback: Callback | None, progress: bool | None
    ) -> MeasuredMonitor:
        return MeasuredMonitor(self.schedule(objective), state, callback, progress)

    def conclude(self, objective: LossT, monitor: MeasuredMonitor) -> Outcome:
        measured = objective.measure(monitor.latest, monitor.schedule.final_shots)
        return self.outcome(objective, monitor, measured)

    def outcome(
        self,
        objective: LossT,
        monitor: MeasuredMonitor,
        measured: Measurement,
        faults: list[str] | None = None,
    ) -> Outcome:
        """`faults` say why the run has not converged. By default the measurement alone tells."""
        assert measured.floor is not None
        if (reason := monitor.stop_reason) == StopReason.CALLBACK:
            monitor.history[-1] = measured.loss.value
        else:
            with suppress(Stop):
                monitor.record(monitor.latest, measured.loss.value)
        if faults is None:
            faults = self._faults(objective, measured, monitor)
        return Outcome(
            parameters=monitor.latest,
            loss=measured.loss.value,
            stderr=measured.loss.stderr,
            noise_floor=measured.floor.value,
            noise_floor_stderr=measured.floor.stderr,
            converged=not faults,
            stop_reason=monitor.stop_reason,
            history=monitor.history,
            evaluations=monitor.evaluations + (objective.measured_circuits > 0),
            overlap=objective.overlap,
            preparation=objective.preparation,
            remarks=faults or ([_REMEDIES[reason]] if reason in CUT_SHORT else []),
        )

    def _faults(
        self, objective: LossT, measured: Measurement, monitor: MeasuredMonitor
    ) -> list[str]:
        reason = monitor.stop_reason
        if (error := objective.true_error(monitor.latest)) is not None:
            above = f"it has an infidelity of {error:.2f} with the best fit to the pairs"
            return [f"Not converged: {above}. {_REMEDIES[reason]}"] if error > TRUSTED_ERROR else []
        if not measured.resolves:
            return [f"Not converged. {NOISE_REMARK}"]
        if not measured.at_floor:
            above = "the loss lies more than two standard errors above the noise floor"
            return [f"Not converged: {above}. {_REMEDIES[reason]}"]
        hidden = (max(measured.excess, 0) + 2 * measured.stderr) / measured.signal
        uneven = unevenness(objective)
        if uneven > 2 and hidden * uneven > _MOST_HIDDEN:
            return [f"Not converged: a loss at the noise floor can hide a large risk. {UNEVEN}"]
        return []

    def refuse_budget(self, least: int) -> NoReturn:
        raise InputError(
            f"A budget of {self.options['budget']:,} is too small: {self.name} needs at least "
            f"{least:,} shots here. Raise budget, which counts all shots, or lower shots, which is "
            "for each circuit."
        )
