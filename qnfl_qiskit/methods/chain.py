"""L-BFGS past 12 qubits, stopped by held-out pairs.

It descends the mean of -log fidelity. That is zero where the paper's loss is, but its gradient does
not vanish with the width.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.losses.chain import ChainLoss, losses_from
from qnfl_qiskit.methods.charts import chart_at
from qnfl_qiskit.methods.descent import Descent
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.stuck import partial_restart
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State, StopReason

_MEMORY = 40
_FINEST, _COARSEST = 1e-3, 3e-2  # the outputs' truncation, as a share of the loss
_CHECK_STEPS = 5
# A start ends when the last third of its checks, and at least ten, have gained under 2%.
_PATIENT_SHARE, _PATIENT_CHECKS, _GAIN = 1 / 3, 10, 0.02
_SPREADS = (0.1, 0.3, 0.8)
_RESTART_GAIN = 0.8  # the share of the loss that a useful restart leaves


@dataclass(kw_only=True, repr=False, eq=False)
class ChainOutcome(Outcome):
    validation_history: list[tuple[int, float]]


class _Step(NamedTuple):
    angles: np.ndarray
    matrices: np.ndarray
    loss: float
    score: float


class ChainLbfgs(Descent[ChainLoss]):
    """It ends on the angles with the best score: -log fidelity, on held-out pairs if it has any."""

    name = "lbfgs"
    feels_conditioning = False
    usual_evaluations = 300

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return backend.has_amplitudes

    def objection(self, problem: Any) -> str | None:
        ChainLoss.route_of(problem.ansatz)  # which refuses a circuit that it cannot sweep
        return None

    def start(self, ansatz: LoweredCircuit, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(0, _SPREADS[0], ansatz.num_parameters)

    def monitor(
        self, objective: ChainLoss, state: State, callback: Callback | None, progress: bool | None
    ) -> Monitor:
        self._series = state.series  # which checkpoints keep
        self._latest: _Step | None = None
        return super().monitor(objective, state, callback, progress)

    def run(self, objective: ChainLoss, monitor: Monitor, rng: np.random.Generator) -> None:
        self._descend(objective, monitor, monitor.angles)
        for start in self._further_starts(objective, monitor, int(rng.spawn(1)[0].integers(2**62))):
            monitor.starts += 1
            self._descend(objective, monitor, start)
        monitor.stop_reason = StopReason.HELD_OUT if objective.held_out else StopReason.MINIMUM

    def _further_starts(
        self, objective: ChainLoss, monitor: Monitor, seed: int
    ) -> Iterator[np.ndarray]:
        """Unasked, only a wall that began near the identity starts again, and only in part."""
        asked, wall, failures = self.options["restarts"], objective.wall, 0
        most = asked if asked is not None else 0 if self.is_given_a_start else math.inf
        while monitor.starts <= most and (asked or failures < 2):
            rng, before = np.random.default_rng([seed, monitor.starts]), monitor.loss
            start = None if wall is None else partial_restart(objective, wall, monitor.angles, rng)
            if start is not None:
                yield start
            elif asked is None:
                return
            elif wall:
                yield wall.angles_of(wall.near_identity(rng))
            else:
                yield rng.normal(0, rng.choice(_SPREADS), len(monitor.angles))
            failures = 0 if monitor.loss < _RESTART_GAIN * before else failures + 1

    def _descend(self, objective: ChainLoss, monitor: Monitor, start: np.ndarray) -> None:
        tol, lowest = self.option("tol"), [np.inf]
        for count, step in enumerate(_steps(objective, monitor, start, tol)):
            judged = step.loss
            if count % _CHECK_STEPS == 0 or step.loss <= tol:
                score, judged = self._judge(objective, step, len(monitor.history))
                lowest += [min(lowest[-1], score)] * (count % _CHECK_STEPS == 0)
            self._latest = step
            monitor.record(step.angles, step.loss, may_finish=judged <= tol)
            patience = max(_PATIENT_CHECKS, int(_PATIENT_SHARE * len(lowest)))
            if tol and len(lowest) > patience and lowest[-1] > (1 - _GAIN) * lowest[-1 - patience]:
                break
        self._judge(objective, step, len(monitor.history) - 1)

    def _judge(self, objective: ChainLoss, step: _Step, number: int) -> tuple[float, float]:
        """Return a step's score and its loss on the same pairs, and keep it if it is the best."""
        loss, score, series = step.loss, step.score, self._series
        if objective.held_out is not None:
            logs = objective.held_out.log_fidelities(step.matrices)
            loss, score = _loss(logs), -logs.mean()
            earlier = [entry for entry in series["validation"] if entry[0] < number]
            series["validation"] = [*earlier, (number, loss)]
        if not series["best"] or score < series["best"][0]:
            series["best"] = [score, step.angles.tolist()]
        return score, loss

    def conclude(self, objective: ChainLoss, monitor: Monitor) -> Outcome:
        reason = monitor.stop_reason
        if self._latest is not None and reason != StopReason.TOLERANCE:
            self._judge(objective, self._latest, max(0, len(monitor.history) - 1))
            monitor.angles = np.array(self._series["best"][1])
        is_done = reason in (StopReason.HELD_OUT, StopReason.MINIMUM)
        monitor.stop_reason = StopReason.FINISHED if is_done else reason
        outcome = super().conclude(objective, monitor)
        if is_done:  # the usual end of a shallow circuit's training, and no fault
            outcome.stop_reason, outcome.remarks = reason, []
        history = [(step, loss) for step, loss in self._series["validation"]]
        return ChainOutcome(**vars(outcome), validation_history=history)


def _steps(
    objective: ChainLoss, monitor: Monitor, angles: np.ndarray, tol: float
) -> Iterator[_Step]:
    """Yield the start and then each step, until the loss is at a minimum.

    The outputs are truncated far below the loss, and less as it falls.
    """
    matrices = objective.blocks.matrices(angles)[0]
    logs = objective.engine.log_fidelities(matrices)
    yield _Step(angles, matrices, _loss(logs), -logs.mean())

    def function(x: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal matrices, logs
        matrices, pull_back = chart.matrices(x)
        logs, slopes = engine.derivatives(matrices)
        return -logs.mean(), pull_back(-slopes.mean(axis=0))

    while True:
        chart, error = chart_at(angles, objective.blocks, objective.wall), _FINEST * _loss(logs)
        engine = objective.engine_within(error)
        steps = lbfgs(monitor.counting(function), chart.origin, memory=_MEMORY)
        for step in islice(steps, 1, None):
            if _loss(logs) <= tol:  # a verdict rests on the whole outputs
                logs = objective.engine.log_fidelities(matrices)
            angles = chart.angles(step.x, matrices)
            yield _Step(angles, matrices, _loss(logs), -logs.mean())
            if error > _COARSEST * _loss(logs) or not chart.holds(step.x):
                break
        else:
            return


def _loss(log_fidelities: np.ndarray) -> float:
    return float(losses_from(log_fidelities).mean())
