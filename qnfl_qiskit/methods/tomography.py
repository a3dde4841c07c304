"""The `tomography` optimizer: estimate the outputs in one job, and train exactly on the estimates.

The fit reads the inputs and the counts alone. Its error comes from fitting again, after adding as
much shot noise again. Only the verdict also looks at the pairs' own outputs.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from qnfl_qiskit.backends.requests import Batch, Outlook, Plan
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.data.densities import blocks
from qnfl_qiskit.data.geometry.outputs import infidelity
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.losses.mixed import MixedLoss
from qnfl_qiskit.losses.tomography import TomographyLoss
from qnfl_qiskit.methods.conditioned import Conditioned
from qnfl_qiskit.methods.likelihood.checks import MOST_MISS
from qnfl_qiskit.methods.measured import Measured, MeasuredMonitor, Schedule
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.outlook import TRUSTED_ERROR, USUAL_ERROR, expecting, rough, shots_needed
from qnfl_qiskit.optimize.isometries import descend
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.optimize.monitor import State, StopReason
from qnfl_qiskit.support.linalg import adjoint

_MOST_DEFAULT_SHOTS = 2_000_000
_USUAL_UNEVENNESS, _MOST_EXACT_DIMENSION = 2.5, 16
_REFITS, _REFIT_STEPS = 12, 150
_BY_CHANCE = 4  # shot noise in one soft direction gives this many times its mean in 1 of 20 runs
_TOL = 1e-6


class Tomography(Measured[TomographyLoss]):
    name = TOMOGRAPHY

    _fitted: MixedLoss | None = None

    @classmethod
    def obstacle(cls, problem: Any, options: Mapping[str, Any]) -> None:
        return None

    def objection(self, problem: Any) -> str | None:
        if self.options["overlap"] == TOMOGRAPHY:
            return None
        return "The optimizer tomography measures in its own way. Leave overlap out."

    def can_top_up(self, objective: TomographyLoss, budget: int | None) -> bool:
        had, asked = (self._shots_within(objective, b) for b in (budget, self.options["budget"]))
        return self.options["budget"] is not None and asked > had

    def schedule(self, loss: TomographyLoss) -> Schedule:
        shots, jobs = sum(purchases := self._purchases(loss)), len(purchases)
        if self.options["max_iterations"] == 0:
            return Schedule(jobs, 0, shots, shots, 0, StopReason.MAX_ITERATIONS)
        return Schedule(
            jobs, loss.outputs.rows // len(loss.data), shots, shots, 1, StopReason.FINISHED
        )

    def plan(self, objective: TomographyLoss) -> Plan:
        rows, purchases = objective.outputs.rows, self._purchases(objective)

        def outlook(success: float) -> Outlook:
            shots = rows * sum(purchases)
            return expecting(objective, shots, _needed(objective) / max(success, 1e-3) ** 2 / shots)

        return Plan(objective.circuits, [Batch(1, rows, shots) for shots in purchases], outlook)

    def run(
        self, objective: TomographyLoss, monitor: MeasuredMonitor, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        monitor.spend(monitor.schedule.rows)
        tomogram = objective.measured(*self._purchases(objective))
        self._fitted = _loss_on(objective, tomogram.states)
        exact = Conditioned({**self.options, "tol": _TOL, "max_iterations": None, "restarts": None})
        with exact.monitor(self._fitted, State(monitor.latest), None, False) as inner:
            exact.run(self._fitted, inner, rng)
        if inner.stop_reason == StopReason.INTERRUPTED:
            raise KeyboardInterrupt
        monitor.step(objective.value(monitor.latest), inner.angles)

    def conclude(self, objective: TomographyLoss, monitor: MeasuredMonitor) -> Outcome:
        objective.measured(*self._purchases(objective))
        measured, fitted = objective.measure(monitor.latest), self._fitted
        if fitted is None or monitor.stop_reason != StopReason.FINISHED:
            return self.outcome(objective, monitor, measured)
        error, overfit = _refitted(objective, fitted, monitor.latest, self._rng)
        # The counts flatter the fit by as much as they have led it astray.
        fair = replace(measured.loss, value=measured.loss.value + 2 * overfit)
        true_error = objective.data.infidelity_of(unitary_of(objective.ansatz, monitor.latest))
        systematic = max(0.0, true_error - _BY_CHANCE * error) if objective.is_noisy else None
        shots = objective.outputs.rows * monitor.schedule.shots
        # An ansatz with few angles rightly stays as far from the free fit as shot noise takes that.
        slack = 0 if objective.is_free else 3 * _shots_for_unit_error(objective) / shots
        faults = []
        if fitted.span.excess(fitted.value(monitor.latest)) > MOST_MISS + slack:
            faults.append(
                "Not converged: the circuit stays above the floor of the measured outputs. The "
                "ansatz is too shallow, or the fit ended in a local minimum."
            )
        elif systematic and true_error > TRUSTED_ERROR:
            faults.append(
                "Not converged: the device's own errors move the result by an infidelity of about "
                f"{systematic:.1g}, which more shots would not lower. Use purer inputs."
            )
        elif (worse := max(error, true_error)) > TRUSTED_ERROR:
            faults.append(
                f"Not converged: {shots:,} shots were too few to trust the fit. They leave an "
                f"infidelity of about {worse:.2f}, even where the loss is at the floor. Raise the "
                f"budget to about {shots_needed(shots, worse):,}, or use purer inputs of more "
                "even amplitudes."
            )
        outcome = self.outcome(objective, monitor, replace(measured, loss=fair), faults)
        outcome.fit_error, outcome.systematic_error = error, systematic
        return outcome

    def _purchases(self, loss: TomographyLoss) -> list[int]:
        """Return each job's shots for a setting: one job, and one for each rise of the budget."""
        budgets = [*self.earlier.get("budgets", ()), self.options["budget"]]
        return np.diff([0, *(self._shots_within(loss, each) for each in budgets)]).tolist()

    def _shots_within(self, loss: TomographyLoss, budget: int | None) -> int:
        rows, shots = loss.outputs.rows, self.options["shots"]
        if budget is not None and budget < rows * (shots or 1):
            self.refuse_budget(rows * (shots or 1))
        budget = budget or rough(min(_needed(loss) / USUAL_ERROR, _MOST_DEFAULT_SHOTS))
        return shots or max(1, budget // rows)


def _loss_on(loss: TomographyLoss, estimates: np.ndarray) -> MixedLoss:
    return MixedLoss(MixedSet.like(loss.data, estimates), loss.ansatz)


def _refitted(
    loss: TomographyLoss, fitted: MixedLoss, angles: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """Return how far further shot noise moves the fit: as an infidelity, and in its loss."""
    own, moves = fitted.engine.apply(angles).output, []
    for _ in range(_REFITS):
        other = _loss_on(loss, loss.measured().redrawn(rng))
        if loss.is_free:
            own = fitted.data.known_outputs
            moved = descend(other.overlaps.loss_and_cotangent, own, steps=_REFIT_STEPS).isometry
        else:
            *_, end = islice(lbfgs(other.value_and_gradient, angles, stall=1e-6), _REFIT_STEPS)
            moved = fitted.engine.apply(end.x).output
        rise = fitted.overlaps.loss(moved) - fitted.overlaps.loss(own)
        moves.append((infidelity(own, moved, fitted.data.geometry.cluster_dimensions), rise))
    error, rise = np.mean(moves, axis=0)
    return float(error), float(rise)


def _shots_for_unit_error(loss: TomographyLoss) -> float:
    """A free fit's error is about this over the shots.

    An estimate errs by (5/4)^qubits / shots in the square of each direction. That moves the fit by
    the inverse of the loss's curvature, which the target's own noise lowers further.
    """
    data, geometry, d = loss.data, loss.data.geometry, loss.data.dimension
    clean = float(MixedSet.like(data, data.input_states).distances(geometry.basis).by_chance.mean())
    signal = min(1.0, max(loss.span.contrast, 1e-9) / max(clean, 1e-9))
    softness = _USUAL_UNEVENNESS * geometry.unknowns * d / (2 * max(clean, 1e-9))
    if d <= _MOST_EXACT_DIMENSION:
        operators = blocks(data.input_states, d).reshape(-1, d, d)
        squares, rows = np.sum(operators @ adjoint(operators), axis=0), operators.reshape(-1, d * d)
        crossed = (rows.T @ rows.conj()).reshape(d, d, d, d).swapaxes(1, 2).reshape(d * d, -1)
        hessian = np.kron(squares, np.eye(d)) + np.kron(np.eye(d), squares.T) - 2 * crossed
        curvatures = np.linalg.eigvalsh(hessian / len(data))[::-1][: geometry.unknowns]
        softness = float(np.sum(1 / np.maximum(curvatures, 1e-12)))
    return 1.25**loss.outputs.qubits * softness / (data.known_dimension * signal**2)


def _needed(loss: TomographyLoss) -> float:
    """The same for the ansatz, which may have fewer angles to fix."""
    return _shots_for_unit_error(loss) * loss.unknowns / max(1, loss.data.geometry.unknowns)
