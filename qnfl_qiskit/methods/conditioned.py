"""The `conditioned` optimizer: fit V B to the outputs T that the pairs imply for a basis B.

Its objective is zero exactly where the paper's loss is, but equally curved in every direction of
the known subspace, however ill-conditioned the data are.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.engine.column_fit import ColumnFit
from qnfl_qiskit.losses.exact import ExactLoss, PairOverlaps
from qnfl_qiskit.methods.descent import ROUNDING, Restarting
from qnfl_qiskit.methods.method import Outcome
from qnfl_qiskit.methods.restarts import descend, descend_first
from qnfl_qiskit.optimize.lbfgs import Iterate, lbfgs
from qnfl_qiskit.optimize.monitor import Monitor, StopReason

_RESOLVED = 1e-14  # below this, the loss is mostly float64's rounding


class Conditioned(Restarting[ExactLoss]):
    name = "conditioned"
    usual_evaluations = 25

    @classmethod
    def runs_on(cls, backend: Backend) -> bool:
        return backend.has_amplitudes

    def run(self, objective: ExactLoss, monitor: Monitor, rng: np.random.Generator) -> None:
        data, geometry, tol = objective.data, objective.data.geometry, self.option("tol")
        wanted = data.known_outputs
        fit = ColumnFit(objective.ansatz, geometry.basis, wanted, geometry.cluster_dimensions, tol)
        has_same_basis = objective.basis is geometry.basis
        overlaps = objective.overlaps if has_same_basis else PairOverlaps.of(data, geometry.basis)
        # Weak directions magnify any noise in the pairs.
        self.feels_conditioning = overlaps.loss(wanted) > ROUNDING
        restarts = self.restarts(objective.ansatz, monitor, rng)
        has_fitted, counted = False, 0

        def follow(steps: Iterator[Iterate]) -> None:
            nonlocal has_fitted, counted
            for step in steps:
                monitor.evaluations, counted = monitor.evaluations + fit.calls - counted, fit.calls
                has_fitted, outputs = step.value <= max(tol, _RESOLVED), fit.outputs
                if fit.is_single_precision:
                    # float32 leaves the norms off by 1e-6. One step towards unitarity mends that.
                    outputs = 1.5 * outputs - 0.5 * outputs @ (outputs.conj().T @ outputs)
                is_whole = has_same_basis or not has_fitted
                loss = overlaps.loss(outputs) if is_whole else objective.value(step.x)
                monitor.record(step.x, loss, may_finish=has_fitted)
                if has_fitted and step.value < 1e-2 * objective.span.excess(loss):
                    return  # what is left of the loss is noise in the pairs
            if not has_fitted:
                restarts.note(step, fit.seconds)

        follow(descend_first(fit, monitor.angles))
        starts = self.further_starts(restarts, monitor)
        while not has_fitted and (start := next(starts, None)) is not None:
            follow(descend(fit, start, restarts))
        monitor.evaluations += fit.calls - counted
        # An ansatz that cannot fit the pairs has its best loss elsewhere, so finish on the loss.
        function = monitor.counting(objective.value_and_gradient)
        for step in itertools.islice(lbfgs(function, monitor.angles), monitor.starts == 1, None):
            monitor.record(step.x, step.value, may_finish=has_fitted)
        if not has_fitted and objective.span.excess(monitor.loss) <= tol:  # led out of the minimum
            follow(descend_first(fit, monitor.angles))
        if has_fitted:
            restarts.minima.clear()  # no local minimum is to blame
        monitor.stop_reason = StopReason.MINIMUM

    def conclude(self, objective: ExactLoss, monitor: Monitor) -> Outcome:
        outcome = super().conclude(objective, monitor)
        excess = objective.span.excess(outcome.loss)
        if not outcome.converged and ROUNDING <= self.option("tol") >= excess:
            if outcome.stop_reason == StopReason.MINIMUM:
                outcome.remarks.clear()
            outcome.remarks.append(
                "The loss is within the tolerance, but directions that the data touch only "
                "weakly are not yet learned."
            )
        return outcome
