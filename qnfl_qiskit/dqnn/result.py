"""A trained dissipative network, beside what it has to beat and the most that it could reach."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.dqnn import wording
from qnfl_qiskit.dqnn.baselines import CONSTANT, NOTHING, Comparison
from qnfl_qiskit.dqnn.ceiling import ceiling
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.dqnn.problem import NetworkProblem
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.display import Summary

_PLAIN_FIELDS = (
    "cost baseline validation_cost validation_baseline margin margin_stderr beats_baseline loss "
    "converged stop_reason steps evaluations seconds seed backend optimizer tol uncertainty cnots "
    "identity_baseline validation_identity_baseline ceiling risk distance measured_cost "
    "measured_cost_stderr overlap shots jobs qpu_seconds device"
)
DEFAULT_TOL = 1e-8
# A maximum whose loss is within this share of the least that any channel has is as good as that.
_NEAR_CEILING = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class Fit(Summary):
    """The result of `train`. Higher costs are better, and 1 is perfect.

    A cost is the mean fidelity with pure outputs, or the mean of 1 - Tr(rho - sigma)^2 / 2 if any
    output is mixed. All but `measured_cost` are computed exactly, also after training on shots.

    Attributes:
        network: The trained network.
        training, validation: The pairs, each with `.inputs` and `.outputs`.
        target: The Kraus operators of the channel behind the pairs, if that is known.
        history, validation_history: Their costs at the start and after each step. On shots,
            `history` is what the counts said.
        uncertainty: If asked for, `Uncertainty.as_dict()` and the `step`, at a choice of steps.
        evaluations: How often the training cost was computed, with or without its gradient.
        measured_cost, measured_cost_stderr: On shots, the cost that the trained circuit read.
        shots, jobs, qpu_seconds, device: What that training cost, and the real device that it used.
    """

    network: Network
    training: Pairs
    validation: Pairs | None
    optimizer: str
    tol: float
    seed: int
    target: np.ndarray | None = None
    history: list[float] = field(default_factory=list)
    validation_history: list[float] = field(default_factory=list)
    uncertainty: list[dict[str, Any]] = field(default_factory=list)
    stop_reason: StopReason = StopReason.INTERRUPTED
    evaluations: int = 0
    seconds: float = 0.0
    backend: str = "exact"
    measured_cost: float | None = None
    measured_cost_stderr: float | None = None
    overlap: str | None = None
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
    device: str | None = None
    kept_counts: KeptCounts | None = None
    folder: Path | None = None

    @property
    def counts(self) -> KeptCounts | None:
        """All that a run on shots measured, with its circuits."""
        if self.kept_counts is None and self.folder is not None:
            return KeptCounts.load(self.folder)
        return self.kept_counts

    @property
    def cost(self) -> float:
        return float(self.comparison.training.network.mean())

    @property
    def loss(self) -> float:
        return 1 - self.cost

    @property
    def converged(self) -> bool:
        """Whether the cost came within `tol` of 1, or to a maximum that no channel clearly tops."""
        if self.stop_reason == StopReason.TOLERANCE:
            return True
        if self.stop_reason == StopReason.MAX_ITERATIONS and self.training.has_mixed_outputs:
            return self.loss <= max(self.tol, DEFAULT_TOL)  # their last digits come very slowly
        if not self._has_ended:
            return False
        if self.ceiling is None and not self.shots:
            return self.cost > max(self.baseline, self.identity_baseline or 0) + self.tol
        return self.loss <= (1 + _NEAR_CEILING) * (1 - (self.ceiling or 1)) + self.tol

    @cached_property
    def ceiling(self) -> float | None:
        """The highest cost that any channel has on the training pairs.

        It is sought after a run on shots or one that ended at a maximum, where the input and the
        output have up to 8 qubits together.
        """
        found = ceiling(self.network, self.training.moments()) if self._has_ended else None
        return found and max(found, self.cost)

    @cached_property
    def distance(self) -> float | None:
        """The Frobenius norm of the network's Choi matrix minus the target's."""
        return None if self.target is None else self.network.distance(self.target)

    @cached_property
    def risk(self) -> float | None:
        """The mean loss on Haar-random pure inputs, with the outputs that the target gives."""
        return None if self.target is None else self.network.risk(self.target)

    @property
    def cnots(self) -> int | None:
        """Those of `network.circuit()`; None where a layer is too wide for that to be of use."""
        return self.network.cnots

    @property
    def steps(self) -> int:
        return max(len(self.history) - 1, 0)

    @property
    def baseline(self) -> float:
        """The training cost of the best constant output, which ignores the input."""
        return float(self.comparison.training.baselines[CONSTANT].mean())

    @property
    def identity_baseline(self) -> float | None:
        """The training cost of doing nothing; None if the input and the output differ in width."""
        return self.comparison.training.of(NOTHING)

    @property
    def validation_cost(self) -> float | None:
        held = self.comparison.validation
        return held and float(held.network.mean())

    @property
    def validation_baseline(self) -> float | None:
        """The validation cost of that same constant, which has seen only the training pairs."""
        return self.comparison.validation and self.comparison.validation.of(CONSTANT)

    @property
    def validation_identity_baseline(self) -> float | None:
        return self.comparison.validation and self.comparison.validation.of(NOTHING)

    @property
    def margin(self) -> float | None:
        """How far the network is ahead, on the validation pairs, of the better baseline."""
        return self.comparison.margin

    @property
    def margin_stderr(self) -> float | None:
        return self.comparison.margin_stderr

    @property
    def beats_baseline(self) -> bool | None:
        """Whether the margin exceeds two standard errors and `tol`; None if that can't be told."""
        return self.comparison.beats(self._least_lead)

    def trained(self) -> tuple[NetworkProblem, np.ndarray]:
        """What `evaluate` measures."""
        return NetworkProblem(self.network.widths, self.training), self.network.angles

    def identity_on(self, backend: Backend) -> Identity:
        """What tells an evaluation of this network from others."""
        run = [fingerprint(*self.network.parameters, *self.training)]
        return Identity({"run": run}) | backend.identity

    def as_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in _PLAIN_FIELDS.split()},
            "widths": list(self.network.widths),
            "pairs": self.training.size,
            "validation_pairs": 0 if self.validation is None else self.validation.size,
            "folder": None if self.folder is None else str(self.folder),
        }

    @cached_property
    def comparison(self) -> Comparison:
        """Each pair's cost, for the network and for the baselines."""
        return Comparison(self.network.chain.forward, self.training, self.validation)

    @property
    def _has_ended(self) -> bool:
        """Whether more steps would not help: it is at a maximum, or has spent its shots."""
        return bool(self.shots) or self.stop_reason == StopReason.MINIMUM

    @property
    def _least_lead(self) -> float:
        """On shots the costs are still exact, and `tol` is no measure of their error."""
        return 0.0 if self.shots else self.tol

    def _title(self) -> str:
        return wording.conclusion(self)

    def _rows(self) -> wording.Rows:
        return wording.rows(self)

    def _notes(self) -> list[str]:
        return wording.notes(self, self.comparison.notes(self._least_lead))
