"""The `likelihood` optimizer: measure at random settings, and fit the ansatz to the counts.

Of the training set the fit reads the inputs alone. The outputs exist for it only in the circuits.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.backends.requests import Plan, pinned
from qnfl_qiskit.engine.column_fit import fit_columns
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.losses.on_shots import Control, Evidence, OnShots
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.likelihood.angles import Fit
from qnfl_qiskit.methods.likelihood.control import device_errors
from qnfl_qiskit.methods.likelihood.fit import fit_angles, improved
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.methods.likelihood.plan import Purchase, outlook, purchase
from qnfl_qiskit.methods.likelihood.verdict import judge
from qnfl_qiskit.methods.measured import Measured, MeasuredMonitor, Schedule
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.support.linalg import nearest_isometry

# Later probes keep a fidelity of about a half with the fit, where a pass or fail says most.
_PROBE_DISTANCE = 1.1
_PROBE_TOL = 0.01


class Fitted(NamedTuple):
    """`held_back` is the loss on shots that the fit had not yet seen."""

    likelihood: Likelihood
    fit: Fit
    held_back: Measurement | None = None


class MaximumLikelihood(Measured[OnShots]):
    name = "likelihood"

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._control: Control | None = None
        self._evidence: dict[str, Evidence] = {}
        self._fitted: Fitted | None = None

    @classmethod
    def obstacle(cls, problem: CircuitProblem, options: Mapping[str, Any]) -> str | None:
        return super().obstacle(problem, options) if problem.data.has_phases else "mixed states"

    def objection(self, problem: CircuitProblem) -> str | None:
        loss = problem.sampled(False, self.options)
        if loss.unknowns <= loss.probing.max_unknowns:
            return None
        remedy = "overlap randomized, or " if loss.measured_circuits else ""
        return (
            f"These data fix {loss.unknowns:,} real numbers of this ansatz, and with the "
            f"overlap {loss.overlap} the likelihood optimizer fits at most "
            f"{loss.probing.max_unknowns:,}. Use {remedy}an ansatz with fewer angles."
        )

    def can_top_up(self, objective: OnShots, budget: int | None) -> bool:
        bought = self._purchases(objective, budget)
        spent = budget or sum(each.total(objective) for each in bought)
        return bought[0].rounds > 0 and (self.options["budget"] or 0) > spent

    def plan(self, objective: OnShots) -> Plan:
        bought = self._purchases(objective, self.options["budget"])
        if not bought[0].rounds:
            objective.shots = bought[0].final_shots
            return objective.plan_measurement(np.zeros(objective.ansatz.num_parameters))
        batches = [batch for each in bought for batch in each.batches(objective)]
        shots = sum(each.rounds * each.settings * each.shots for each in bought)
        expected = partial(outlook, objective, shots * len(objective.data))
        return Plan(objective.circuits, batches, expected)

    def schedule(self, loss: OnShots) -> Schedule:
        bought = self._purchases(loss, self.options["budget"])
        jobs = sum(each.rounds for each in bought)
        rows = sum(each.rounds * each.settings for each in bought)
        is_cut = bought[0].rounds < loss.probing.rounds
        ending = StopReason.MAX_ITERATIONS if is_cut else StopReason.FINISHED
        return Schedule(jobs, rows, bought[0].shots, bought[-1].final_shots, jobs, ending)

    def run(self, objective: OnShots, monitor: MeasuredMonitor, rng: np.random.Generator) -> None:
        """A larger budget asks again for what the earlier ones bought, and then for the rest."""
        bought = self._purchases(objective, self.options["budget"])
        settings = objective.draw(bought[0].settings, monitor.latest, rng)
        seed = int(rng.integers(2**62))  # so that no later request depends on a fit's draws
        self._control = (
            objective.control(np.random.default_rng(seed))
            if any(each.control_settings for each in bought)
            else None
        )
        for number, each in enumerate(bought):
            if number:
                if objective.measured_circuits:
                    objective.measure(monitor.latest, bought[number - 1].final_shots)
                draws = np.random.default_rng([seed, number])
                settings = objective.draw(each.settings, monitor.latest, draws)
            for rounds_left in reversed(range(max(each.rounds, 1))):
                monitor.spend(len(settings))
                loss = self._probe(objective, settings, each, monitor.latest)
                fit = self._fitted = fit_evidence(
                    objective, self._evidence["samples"], monitor.latest, rng, self._fitted
                )
                angles = fit.fit.angles
                if objective.measured_circuits:  # its next job runs these
                    count = (len(settings) - 1) * (rounds_left > 0)
                    probes = [_step_off(objective, fit.fit, rng) for _ in range(count)]
                    angles = (settings := pinned(np.array([angles, *probes])))[0]
                monitor.step(loss, angles)

    def conclude(self, objective: OnShots, monitor: MeasuredMonitor) -> Outcome:
        fitted, geometry = self._fitted, objective.data.geometry
        measured = fitted and fitted.held_back
        measured = measured or objective.measure(monitor.latest, monitor.schedule.final_shots)
        if fitted is None or monitor.stop_reason != monitor.schedule.ending:
            return self.outcome(objective, monitor, measured)
        errors = None
        if self._control is not None:
            known, counts = self._control.outputs, self._evidence["control"]
            errors = device_errors(counts, known, geometry, objective.ansatz, fitted.fit)
        verdict = judge(fitted.likelihood, objective, fitted.fit, errors)
        verdict = verdict.beside(measured)
        outcome = self.outcome(objective, monitor, measured, verdict.faults)
        outcome.fit_error, outcome.misfit = verdict.fit_error, verdict.misfit
        outcome.systematic_error = verdict.systematic_error
        outcome.remarks += verdict.notes
        return outcome

    def _probe(
        self, loss: OnShots, settings: np.ndarray, bought: Purchase, angles: np.ndarray
    ) -> float:
        """Add a job's counts to the evidence, and return the loss that they give these angles."""
        control = self._control if bought.control_settings else None
        new = loss.probe(settings, bought.shots, control, bought.control_settings)
        for role, more in zip(("samples", "control"), new, strict=False):
            self._evidence[role] = (
                self._evidence[role].joined(more) if role in self._evidence else more
            )
        return loss.loss_in(new[0], angles)

    def _purchases(self, loss: OnShots, budget: int | None) -> list[Purchase]:
        limit = self.options["max_iterations"]
        rounds = loss.probing.rounds if limit is None else min(limit, loss.probing.rounds)
        bought: list[Purchase] = []
        for total in [*self.earlier.get("budgets", ()), budget]:
            spent = sum(each.total(loss) for each in bought)
            bought.append(
                purchase(
                    loss,
                    rounds,
                    total and total - spent,
                    self.options["shots"],
                    lambda least, spent=spent: self.refuse_budget(least + spent),  # type: ignore[misc]
                    as_format_1=not bought and self.earlier.get("format") == 1,
                )
            )
        return bought


def fit_evidence(
    loss: OnShots,
    evidence: Evidence,
    start: np.ndarray,
    rng: np.random.Generator,
    earlier: Fitted | None = None,
    holds_back: bool = True,
) -> Fitted:
    """Fit the loss's ansatz. Where counts tell any circuit's loss, some are first held back."""
    geometry, guess = loss.data.geometry, earlier and earlier.fit.free
    of = partial(Likelihood, basis=geometry.basis, groups=geometry.cluster_dimensions)
    likelihood = of(evidence)
    if not holds_back or (parts := loss.hold_back(evidence, rng)) is None:
        return Fitted(likelihood, fit_angles(likelihood, loss.ansatz, start, rng, guess))
    first = fit_angles(of(parts[0]), loss.ansatz, start, rng, guess)
    return Fitted(likelihood, improved(likelihood, loss.ansatz, first), parts[1](first.outputs))


def _step_off(loss: OnShots, fit: Fit, rng: np.random.Generator) -> np.ndarray:
    """Step off the fit at random. Random angles would favour some directions."""
    outputs = fit.outputs
    step = rng.normal(size=2 * outputs.size).view(complex).reshape(outputs.shape)
    inside = outputs.conj().T @ step
    step -= outputs @ (inside + inside.conj().T) / 2
    step *= _PROBE_DISTANCE * math.sqrt(outputs.shape[1]) / np.linalg.norm(step)
    basis, groups = loss.data.geometry.basis, loss.data.geometry.cluster_dimensions
    moved = nearest_isometry(outputs + step)
    return fit_columns(loss.ansatz, basis, moved, fit.angles, _PROBE_TOL, groups)[0]
