"""Training where the loss is measured: plan, run the optimizer, and measure where it ended."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.losses.sampled import NOISE_REMARK, Measurement, ShotLoss
from qnfl_qiskit.methods import variational as shot_loops
from qnfl_qiskit.methods.likelihood.method import TRUSTED_FIT_ERROR, LikelihoodTraining
from qnfl_qiskit.methods.likelihood.plan import plan_likelihood
from qnfl_qiskit.methods.outcome import Outcome
from qnfl_qiskit.methods.schedule import Schedule, ShotOptions, Trail
from qnfl_qiskit.optimize.monitor import Monitor, Stop, StopReason
from qnfl_qiskit.support.errors import InputError

_LOOPS = {"spsa": shot_loops.run_spsa, "nft": shot_loops.run_nft, "adam": shot_loops.run_adam}

_REMEDIES = {
    StopReason.FINISHED: "Raise the budget; if that does not help, use more layers.",
    StopReason.BUDGET: "The budget is spent: raise it.",
    StopReason.MAX_ITERATIONS: "It took all its steps: raise max_iterations or the budget.",
    StopReason.CALLBACK: "The callback stopped the run.",
    StopReason.INTERRUPTED: "The run was interrupted, and these are the last angles it reached.",
}


def plan_training(loss: ShotLoss, optimizer: Any, options: ShotOptions) -> Schedule:
    if optimizer == "likelihood":
        return plan_likelihood(loss, options)
    if isinstance(optimizer, str):
        return shot_loops.plan_loop(optimizer, loss, options)
    return shot_loops.plan_object(loss, options)


def train_on_shots(
    loss: ShotLoss,
    optimizer: Any,
    options: ShotOptions,
    monitor: Monitor,
    rng: np.random.Generator,
    hardware_folder: Path | None = None,
) -> Outcome:
    """Train from `monitor.angles` with an optimizer's name or object."""
    if hardware_folder is not None and not isinstance(optimizer, str) and options.budget is None:
        raise InputError(
            "On real hardware an optimizer object needs a budget, so that its cost is known "
            "before it starts. Give budget, in shots."
        )
    schedule, runner = plan_training(loss, optimizer, options), loss.runner
    loss.shots = schedule.shots
    runner.plan(loss.circuits, jobs=schedule.jobs + 1, shots=schedule.total_shots(loss))

    trail, likelihood = Trail(monitor.angles, monitor, schedule), None
    with monitor:
        if schedule.steps == 0:
            raise Stop(schedule.ending)
        if optimizer == "likelihood":
            likelihood = LikelihoodTraining(loss, rng, hardware_folder)
            likelihood.run(trail)
        elif isinstance(optimizer, str):
            _LOOPS[optimizer](loss, trail, rng)
        else:
            shot_loops.run_object(optimizer, loss, trail, rng)
    reason = monitor.stop_reason
    if reason == StopReason.INTERRUPTED and hardware_folder is not None:
        raise KeyboardInterrupt  # the journal holds the run, and nothing more may be spent

    measured = loss.measure(trail.angles, schedule.final_shots)
    if reason == StopReason.CALLBACK:
        monitor.history[-1] = measured.loss.value
    else:
        with suppress(Stop):
            monitor.record(trail.angles, measured.loss.value)
    fit_error = likelihood.fit_error if likelihood and reason == schedule.ending else None
    return Outcome(
        parameters=trail.angles,
        loss=measured.loss.value,
        stderr=measured.loss.stderr,
        noise_floor=measured.floor.value,
        noise_floor_stderr=measured.floor.stderr,
        fit_error=fit_error,
        converged=measured.at_floor,
        stop_reason=reason,
        history=monitor.history,
        evaluations=monitor.evaluations + 1,
        shots=runner.shots,
        jobs=runner.jobs,
        qpu_seconds=runner.qpu_seconds,
        overlap=loss.overlap,
        remarks=_remarks(measured, fit_error, reason, runner.shots),
    )


def _remarks(
    measured: Measurement, fit_error: float | None, reason: StopReason, shots: int
) -> list[str]:
    remarks = []
    if not measured.resolves:
        remarks.append(f"Not converged. {NOISE_REMARK}")
    elif not measured.at_floor:
        remarks.append(
            "Not converged: the loss lies more than two standard errors above the noise floor. "
            + _REMEDIES[reason]
        )
    if fit_error is not None and fit_error > TRUSTED_FIT_ERROR:
        remarks.append(
            f"{shots:,} shots were too few to trust the fit: they leave an infidelity of about "
            f"{fit_error:.2f} on the inputs' span, even where the loss is small. It falls as "
            "1 / budget. Raise the budget, or use inputs that cover their span more evenly."
        )
    return remarks
