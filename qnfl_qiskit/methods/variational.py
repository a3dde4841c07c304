"""The usual variational loops on a measured loss: SPSA, NFT, Adam and users' own optimizers."""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.losses.sampled import ESTIMATE_SHOTS, ShotLoss
from qnfl_qiskit.methods.schedule import Schedule, ShotOptions, Trail, refuse_budget
from qnfl_qiskit.optimize.adam import adam
from qnfl_qiskit.optimize.external import SPSA_CALIBRATION_POINTS, drive
from qnfl_qiskit.optimize.monitor import StopReason

_UNLIMITED = sys.maxsize

_MAX_DEFAULT_STEPS = 5000
_FINAL_SHARE = 0.05
_OBJECT_SHOTS = 1024
_SPSA_RATE = 6
_SPSA_SPREAD = 1.2


class _Loop(NamedTuple):
    """Angle settings in each step, and then the defaults.

    A tight budget lowers `shots` to `lean_shots`, then `steps` to `lean_steps`, then shots again.
    Shots are those of one value of the loss, so the samples share them.
    """

    step_rows: int
    steps: int
    shots: int
    lean_shots: int
    lean_steps: int


def _loop(name: str, loss: ShotLoss) -> _Loop:
    count = loss.ansatz.num_parameters
    if name == "spsa":
        return _Loop(2, min(30 * count, _MAX_DEFAULT_STEPS), 128, 16, count)
    if name == "nft":
        return _Loop(3, min(4 * count, _MAX_DEFAULT_STEPS), 2048, 256, 2 * count)
    return _Loop(loss.gradient_rows, 120, 32, 8, 20)


def plan_loop(name: str, loss: ShotLoss, options: ShotOptions) -> Schedule:
    loop, samples = _loop(name, loss), len(loss.data)
    steps = loop.steps if options.max_iterations is None else options.max_iterations
    shots = options.shots or -(-loop.shots // samples)
    final_shots, spendable = _split_budget(loss, options)
    ending = StopReason.MAX_ITERATIONS
    if options.budget is not None:
        if options.shots is None:
            per_row = spendable // loop.step_rows
            lean = min(-(-loop.lean_shots // samples), per_row // loop.lean_steps)
            shots = max(per_row // max(steps, 1), lean, 1)
        affordable = spendable // shots // loop.step_rows
        if affordable < 1:
            least = loop.step_rows * shots * samples
            refuse_budget(options.budget, _with_final_job(least, loss), name)
        if options.max_iterations is None or affordable < steps:
            steps, ending = affordable, StopReason.BUDGET
    return Schedule(steps, steps * loop.step_rows, shots, final_shots, steps, ending)


def plan_object(loss: ShotLoss, options: ShotOptions) -> Schedule:
    """An optimizer object says nothing of its needs, so each setting may be a job of its own."""
    shots, rows = options.shots or _OBJECT_SHOTS, _UNLIMITED
    final_shots, spendable = _split_budget(loss, options)
    if options.budget is not None:
        shots = options.shots or min(shots, max(1, spendable // (4 * SPSA_CALIBRATION_POINTS)))
        rows = spendable // shots
        if rows < 1:
            refuse_budget(options.budget, _with_final_job(shots * len(loss.data), loss), "training")
    steps = _UNLIMITED if options.max_iterations is None else options.max_iterations
    return Schedule(rows, rows, shots, final_shots, steps, StopReason.MAX_ITERATIONS)


def _split_budget(loss: ShotLoss, options: ShotOptions) -> tuple[int, int]:
    """Return the last job's shots for each circuit, and what that leaves for each sample."""
    final_shots = -(-ESTIMATE_SHOTS // len(loss.data))
    if options.budget is None:
        return final_shots, _UNLIMITED
    share = int(_FINAL_SHARE * options.budget) // loss.measured_circuits
    final_shots = max(1, min(final_shots, share))
    return final_shots, (options.budget - final_shots * loss.measured_circuits) // len(loss.data)


def _with_final_job(shots: int, loss: ShotLoss) -> int:
    return int(shots / (1 - _FINAL_SHARE)) + loss.measured_circuits


def run_adam(loss: ShotLoss, trail: Trail, rng: np.random.Generator) -> None:
    measured: list[float] = []

    def function(x: np.ndarray) -> tuple[float, np.ndarray]:
        if measured:  # x is known now, and the run may end here without paying for its gradient
            trail.step(measured[-1], x)
        trail.spend(loss.gradient_rows)
        value, gradient = loss.value_and_gradient(x)
        measured.append(value)
        return value, gradient

    for _ in adam(function, trail.angles):
        pass


def run_nft(loss: ShotLoss, trail: Trail, rng: np.random.Generator) -> None:
    """NFT asks for a point and then for its two shifts one by one; one job answers all three."""
    from qiskit_machine_learning.optimizers import NFT

    turns = itertools.cycle(range(len(trail.angles)))
    answers: list[float] = []  # taken from the end; the last one left is the step's loss

    def function(x: np.ndarray | float) -> float:
        if len(answers) < 2:
            rows = np.tile(x, (3, 1))
            rows[1:, next(turns)] += [np.pi / 2, -np.pi / 2]
            trail.spend(3)
            centre, raised, lowered = loss.values(rows)
            answers[:] = [centre, lowered, raised, centre]
        return answers.pop()

    def after_step(x: np.ndarray) -> None:
        trail.step(answers.pop(), x)

    optimizer = NFT(maxfev=_UNLIMITED, reset_interval=1, callback=after_step)
    optimizer.minimize(function, trail.angles.copy())


def run_spsa(loss: ShotLoss, trail: Trail, rng: np.random.Generator) -> None:
    """The loss curves by at most 1/2 in each gate angle, which tells the step that is stable.

    SPSA's own calibration would set it from the start's slope, and on a plateau far too large.
    """
    from qiskit_machine_learning.optimizers import SPSA

    count, steps = max(1, loss.gradient_rows // 2), trail.schedule.steps

    def rates() -> Iterator[float]:
        return (_SPSA_RATE / count * (1 - step / steps) ** 2 for step in range(steps))

    optimizer = SPSA(steps, learning_rate=rates, perturbation=_SPSA_SPREAD / math.sqrt(count))
    run_object(optimizer, loss, trail, rng)


def run_object(optimizer: Any, loss: ShotLoss, trail: Trail, rng: np.random.Generator) -> None:
    def values(rows: np.ndarray) -> np.ndarray:
        trail.spend(len(rows))
        return loss.values(rows)

    def value_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        trail.spend(loss.gradient_rows)
        return loss.value_and_gradient(x)

    def record(x: np.ndarray, value: float) -> None:
        # x may be a mere trial. Unless the optimizer ends by itself, the best seen is its answer.
        trail.angles = x
        trail.step(value, x if value < trail.monitor.loss else trail.monitor.angles)

    def after_spsa_step(x: np.ndarray, value: float) -> None:
        trail.step(value, x)

    start = trail.angles
    trail.angles = drive(optimizer, values, value_and_gradient, start, rng, record, after_spsa_step)
