"""Which shorter circuits a run's counts cannot tell from its own."""

import math
from collections.abc import Sequence

from qnfl_qiskit.compiling.search.gates import Gates, polished
from qnfl_qiskit.compiling.search.goal import Goal
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.methods.likelihood.angles import OwnAngles
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.methods.outlook import TRUSTED_ERROR
from qnfl_qiskit.runs.refitting import evidence_of, refit
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.training.result import TrainingResult

_SIGMAS = 3
# A control tells the systematic error only roughly, and cannot see a small share of the fit's.
_SYSTEMATIC_MARGIN, _UNSEEN = 2, 0.3


class CountsTest:
    """A likelihood-ratio test against the run's fit. It reads neither outputs nor target.

    Attributes:
        outputs: The fit's outputs for the known subspace's basis, which a search is to approach.
        tol: How far the truth may lie from those.
    """

    def __init__(self, run: TrainingResult) -> None:
        if run.fit_error is None:  # its optimizer made no fit
            run = refit(run, seed=run.seed)
        geometry = run.data.geometry
        self._likelihood = Likelihood(evidence_of(run), geometry.basis, geometry.cluster_dimensions)
        self._unknowns = min(geometry.unknowns, len(run.parameters))
        self.outputs = engine_for(run.problem.ansatz, geometry.basis).apply(run.parameters).output
        error = max(run.fit_error or 0.0, 1e-12)
        self._systematic = _SYSTEMATIC_MARGIN * (run.systematic_error or 0.0) / error
        if run.systematic_error is not None:
            self._systematic = max(self._systematic, _UNSEEN)
        reach = error * self._allowed(self._unknowns) / self._unknowns
        self.tol = float(f"{min(reach, TRUSTED_ERROR):.2g}")

    def fewest(self, front: Sequence[Gates], goal: Goal) -> list[Gates]:
        """Return the front up to its first circuit that passes, with that one's angles refitted."""
        likelihood = self._likelihood
        with one_blas_thread(128, beside_engine=True):
            likelihood.fit_noise(self.outputs, 4)
            best = likelihood(self.outputs)[0]
            for number, point in enumerate(front):
                numbers = 3 * point.qubits + 4 * point.cnots
                if point.error > 2 * self.tol or (
                    number and point is front[-1] and numbers > self._unknowns
                ):
                    continue
                own = OwnAngles(likelihood, point._replace(phase=0.0).ansatz())
                angles = own.refined(point.angles)
                lost = 2 * (best - likelihood(own.outputs(angles))[0])
                if lost <= self._allowed(max(1, self._unknowns - numbers)):
                    return [*front[:number], polished(point._replace(angles=angles), goal)]
        return list(front)

    def _allowed(self, fewer: int) -> float:
        """Twice the log-likelihood that a true model with so many fewer unknowns may lose."""
        return fewer + _SIGMAS * math.sqrt(2 * fewer) + self._systematic * self._unknowns
