"""How a training on shots shares out its budget, and keeps to it."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from qnfl_qiskit.losses.sampled import ShotLoss
from qnfl_qiskit.optimize.monitor import Monitor, Stop, StopReason
from qnfl_qiskit.support.errors import InputError


@dataclass(frozen=True)
class ShotOptions:
    """The user's choices; None leaves one to the optimizer."""

    shots: int | None = None
    budget: int | None = None
    max_iterations: int | None = None


@dataclass(frozen=True)
class Schedule:
    """The jobs of one training, fixed before the first is sent. A last job measures the result.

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

    def total_shots(self, loss: ShotLoss) -> int:
        return self.rows * len(loss.data) * self.shots + self.final_shots * loss.measured_circuits


class Trail:
    """The angles that a run has reached.

    The monitor's best step is no guide here, since the lowest noisy loss is mostly the luckiest.
    """

    def __init__(self, start: np.ndarray, monitor: Monitor, schedule: Schedule) -> None:
        self.angles = start
        self.monitor = monitor
        self.schedule = schedule

    def spend(self, rows: int) -> None:
        """Count angle settings that are about to be run, or end the run if they do not fit."""
        if self.monitor.evaluations + rows > self.schedule.rows:
            raise Stop(StopReason.BUDGET)
        self.monitor.evaluations += rows

    def step(self, loss: float, following: np.ndarray) -> None:
        """Note the loss that was measured at the present angles, and move on."""
        self.monitor.record(self.angles, loss)
        self.angles = np.array(following)
        if len(self.monitor.history) >= self.schedule.steps:
            raise Stop(self.schedule.ending)


def refuse_budget(budget: int, least: int, optimizer: str) -> NoReturn:
    raise InputError(
        f"A budget of {budget:,} is too small: {optimizer} needs at least {least:,} shots here. "
        "Raise budget, which counts all shots, or lower shots, which is for each circuit."
    )
