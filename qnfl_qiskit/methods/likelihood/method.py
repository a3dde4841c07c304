"""The `likelihood` optimizer: probe, fit a hypothesis to the counts, and fit the ansatz to that.

Of the training set it reads the inputs alone. The outputs exist for it only inside the circuits.
"""

import math
from collections import deque

import numpy as np

from qnfl_qiskit.backends.requests import pinned
from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.circuits.counts import Counts, Evidence
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS, OverlapTest
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.column_fit import ColumnFit, fit_columns
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.losses.sampled import SampledLoss
from qnfl_qiskit.methods.likelihood.fit import along_isometries, fit_error, most_likely
from qnfl_qiskit.methods.likelihood.plan import schedule_likelihood
from qnfl_qiskit.methods.measured import Measured, MeasuredMonitor, Schedule
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.restarts import Restarts, descend
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.support.linalg import nearest_isometry

TRUSTED_FIT_ERROR = 0.03

# Later probes keep a fidelity of about a half with the hypothesis, where a pass or fail says most.
_PROBE_DISTANCE = 1.1
_PROBE_TOL = 0.01
_ANSATZ_STARTS = 4


class Likelihood(Measured):
    """The hypothesis is a d x k matrix: the outputs of the known subspace's basis."""

    name = "likelihood"

    def objection(self, problem: CircuitProblem) -> str | None:
        test = OVERLAP_TESTS[self.options["overlap"]]
        if problem.data.geometry.unknowns <= test.probing.max_unknowns:
            return None
        return (
            f"These data fix {problem.data.geometry.unknowns:,} real numbers, and with the overlap "
            f"{test.name} the likelihood optimizer fits at most {test.probing.max_unknowns}. Use "
            "spsa, which takes many jobs, or train on exact with --for-device, and measure that "
            "with qnfl evaluate."
        )

    def schedule(self, loss: SampledLoss) -> Schedule:
        return schedule_likelihood(loss, self.options, self.refuse_budget)

    def run(
        self, objective: SampledLoss, monitor: MeasuredMonitor, rng: np.random.Generator
    ) -> None:
        """Each job's first row is the present angles, which gives the history its losses."""
        rounds, shape = max(1, monitor.schedule.jobs), objective.data.geometry.basis.shape
        others = max(0, monitor.schedule.rows // rounds - 1)
        rows = np.vstack([monitor.latest, rng.uniform(0, 2 * np.pi, (others, len(monitor.latest)))])
        earlier: list[Evidence] = []
        outputs = None
        for rounds_left in reversed(range(rounds)):
            counts = objective.counts(rows, monitor.spend(len(rows)))
            parts = [*earlier, *_evidence(objective, rows, counts)]
            evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
            hypothesis = most_likely(evidence, shape, rng, outputs)
            earlier, outputs = [evidence], hypothesis.outputs
            self._fit_error = fit_error(evidence, hypothesis, objective.data.geometry.unknowns)
            angles = _angles_for(objective, outputs, monitor.latest, self._fit_error, rng)
            count = others if rounds_left else 0
            probes = [_probe(objective, outputs, angles, rng) for _ in range(count)]
            rows = pinned(np.array([angles, *probes]))
            monitor.step(objective.test.losses(counts)[0], rows[0])

    def conclude(self, objective: SampledLoss, monitor: MeasuredMonitor) -> Outcome:
        outcome = super().conclude(objective, monitor)
        if monitor.schedule.steps and outcome.stop_reason == monitor.schedule.ending:
            outcome.fit_error = self._fit_error
            if self._fit_error > TRUSTED_FIT_ERROR:
                # An ansatz with fewer angles cannot follow all the fit's errors, and may be right.
                outcome.converged &= len(outcome.parameters) < objective.data.geometry.unknowns
                outcome.remarks.append(
                    f"{self.plan(objective).shots:,} shots were too few to trust the fit: they "
                    f"leave an infidelity of about {self._fit_error:.2f} on the inputs' span, even "
                    "where the loss is small. It falls as 1 / budget. Raise the budget, or use "
                    "inputs that cover their span more evenly."
                )
        return outcome


def sample_evidence(
    test: OverlapTest, coordinates: np.ndarray, probes: np.ndarray, counts: Counts
) -> Evidence:
    """Model one sample's counts. Its output is linear in the hypothesis, and so is each amplitude.

    Args:
        coordinates: The input in the known subspace's basis, (k, reference dimension).
        probes: The ansatz's outputs for that basis at each angle setting, (settings, d, k).
    """
    # Indexed [setting, reference, system], so that a flat index is Qiskit's basis state.
    states = (probes @ coordinates).mT.astype(np.complex64)
    on_output = test.evidence(states.reshape(len(states), -1), counts)
    by_system = on_output.rows.reshape(-1, *states.shape[1:]).mT
    rows = by_system.reshape(-1, coordinates.shape[1]) @ coordinates.T.astype(np.complex64)
    return on_output._replace(rows=rows.reshape(len(on_output.rows), -1))


def _evidence(loss: SampledLoss, rows: np.ndarray, counts: list[Counts]) -> list[Evidence]:
    basis = loss.data.geometry.basis
    engine = engine_for(loss.ansatz, basis)
    probes = np.array([engine.apply(row).output for row in rows])
    return [
        sample_evidence(loss.test, basis.conj().T @ pair.input_matrix, probes, each)
        for pair, each in zip(loss.pairs, counts, strict=True)
    ]


def _angles_for(
    loss: SampledLoss,
    outputs: np.ndarray,
    start: np.ndarray,
    error: float,
    rng: np.random.Generator,
) -> np.ndarray:
    basis, groups = loss.data.geometry.basis, loss.data.geometry.cluster_dimensions
    tol, fits, restarts = min(1e-5, error / 100), [], Restarts(loss.ansatz, rng, None)
    for _ in range(_ANSATZ_STARTS):
        angles, distance = fit_columns(loss.ansatz, basis, outputs, start, tol, groups)
        if distance <= tol:
            return angles
        fits.append(angles)
        start = starting_angles(loss.ansatz, rng)
        restarts.note(Iterate(angles, distance, None), 0.0)
    # Shot noise alone keeps a small ansatz about the fit's error away from the hypothesis.
    fit, starts = ColumnFit(loss.ansatz, basis, outputs, groups, tol), iter(restarts)
    while restarts.lowest > 3 * min(error, 0.01) and (again := next(starts, None)) is not None:
        end = deque(descend(fit, again, restarts), maxlen=1)[0]
        fits += [end.x] if end.value < 0.9 * restarts.lowest else []
        restarts.note(end, fit.seconds)
    # The ansatz cannot reach the hypothesis, so come as near as the loss itself judges it.
    inputs = loss.data.input_matrices.mT.reshape(len(loss.data), -1)
    guessed = TrainingSet.from_checked(outputs @ basis.conj().T, None, inputs)
    function = ExactLoss(guessed, loss.ansatz).value_and_gradient
    ends = [deque(lbfgs(function, angles, stall=1e-4), maxlen=1)[0] for angles in fits]
    return min(ends, key=lambda step: step.value).x


def _probe(
    loss: SampledLoss, outputs: np.ndarray, angles: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Step off the hypothesis at random. Random angles would favour some directions."""
    noise = rng.normal(size=2 * outputs.size).view(complex).reshape(outputs.shape)
    step = along_isometries(outputs, noise)
    step *= _PROBE_DISTANCE * math.sqrt(outputs.shape[1]) / np.linalg.norm(step)
    basis, groups = loss.data.geometry.basis, loss.data.geometry.cluster_dimensions
    moved = nearest_isometry(outputs + step)
    return fit_columns(loss.ansatz, basis, moved, angles, _PROBE_TOL, groups)[0]
