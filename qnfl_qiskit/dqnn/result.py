"""A trained dissipative network, beside what it has to beat and the most that it could reach."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.dqnn.baselines import CONSTANT, NOTHING, Comparison, Costs
from qnfl_qiskit.dqnn.ceiling import ceiling
from qnfl_qiskit.dqnn.commutators import uncertainty_rows
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.dqnn.problem import NetworkProblem
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.display import Summary, counted, device_time, format_number, method_on
from qnfl_qiskit.widths import format_widths

_PLAIN_FIELDS = (
    "cost baseline validation_cost validation_baseline margin margin_stderr beats_baseline loss "
    "converged stop_reason steps evaluations seconds seed backend optimizer tol uncertainty cnots "
    "identity_baseline validation_identity_baseline ceiling risk distance measured_cost "
    "measured_cost_stderr overlap shots jobs qpu_seconds device"
)
_REMEDIES = {
    StopReason.MAX_ITERATIONS: "The steps ran out. Raise max_iterations to go on.",
    StopReason.FINISHED: "The steps ran out. Raise max_iterations or the budget.",
    StopReason.BUDGET: "The budget is spent. Raise it.",
    StopReason.CALLBACK: "The callback stopped the run.",
    StopReason.INTERRUPTED: "The run was interrupted. With a folder, repeating it goes on.",
}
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
        return float(self._comparison.training.network.mean())

    @property
    def loss(self) -> float:
        return 1 - self.cost

    @property
    def converged(self) -> bool:
        """Whether the cost came within `tol` of 1, or to a maximum that no channel clearly tops."""
        if self.stop_reason == StopReason.TOLERANCE:
            return True
        if self.shots:
            return self.loss <= (1 + _NEAR_CEILING) * (1 - (self.ceiling or 1)) + self.tol
        if self.stop_reason != StopReason.MINIMUM:
            return False
        if self.ceiling is None:
            return self.cost > max(self.baseline, self.identity_baseline or 0) + self.tol
        return self.loss <= (1 + _NEAR_CEILING) * (1 - self.ceiling) + self.tol

    @cached_property
    def ceiling(self) -> float | None:
        """The highest cost that any channel has on the training pairs.

        It is sought after a run on shots or one that ended at a maximum, where the input and the
        output have up to 8 qubits together.
        """
        if not self.shots and self.stop_reason != StopReason.MINIMUM:
            return None
        return ceiling(self.network, self.training.moments())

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
        return float(self._comparison.training.baselines[CONSTANT].mean())

    @property
    def identity_baseline(self) -> float | None:
        """The training cost of doing nothing; None if the input and the output differ in width."""
        return self._comparison.training.of(NOTHING)

    @property
    def validation_cost(self) -> float | None:
        held = self._comparison.validation
        return held and float(held.network.mean())

    @property
    def validation_baseline(self) -> float | None:
        """The validation cost of that same constant, which has seen only the training pairs."""
        return self._comparison.validation and self._comparison.validation.of(CONSTANT)

    @property
    def validation_identity_baseline(self) -> float | None:
        return self._comparison.validation and self._comparison.validation.of(NOTHING)

    @property
    def margin(self) -> float | None:
        """How far the network is ahead, on the validation pairs, of the better baseline."""
        return self._comparison.margin

    @property
    def margin_stderr(self) -> float | None:
        return self._comparison.margin_stderr

    @property
    def beats_baseline(self) -> bool | None:
        """Whether the margin exceeds two standard errors and `tol`; None if that can't be told."""
        return self._comparison.beats(self._least_lead)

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
    def _comparison(self) -> Comparison:
        return Comparison(self.network.chain.forward, self.training, self.validation)

    @property
    def _least_lead(self) -> float:
        """On shots the costs are still exact, and `tol` is no measure of their error."""
        return 0.0 if self.shots else self.tol

    def _title(self) -> str:
        verdict = "converged" if self.converged else "has NOT converged"
        network = f"The dissipative network {format_widths(self.network.widths)}"
        return f"{network} {verdict}, and its cost is {format_cost(self.cost)}."

    def _rows(self) -> list[tuple[str, str]]:
        comparison = self._comparison
        rows = [("cost", _beside_baselines(comparison.training))]
        if self.ceiling is not None and self.ceiling < 1:
            rows.append(("ceiling", f"{format_cost(self.ceiling)} (the most that any channel has)"))
        if self.measured_cost is not None:
            read = f"{self.measured_cost:.4f} ± {self.measured_cost_stderr:.4f}"
            rows.append(("measured cost", f"{read} (by {self.overlap}, with the backend's noise)"))
        if comparison.validation is not None:
            rows.append(("validation cost", _beside_baselines(comparison.validation)))
        if self.margin_stderr is not None:
            margin = f"{self.margin:+.4f} ± {self.margin_stderr:.4f}"
            rows.append(("margin", f"{margin} on validation, over {comparison.rival}"))
        if self.distance is not None and self.risk is not None:
            rows.append(("risk", format_number(self.risk)))
            rows.append(
                ("distance", f"{format_number(self.distance)} from the target's Choi matrix")
            )
        if self.uncertainty:
            rows += uncertainty_rows(self.uncertainty[-1])
        if self.cnots is not None:
            rows.append(("circuit", counted(self.cnots, "CNOT")))
        work = [counted(self.steps, "step"), counted(self.evaluations, "evaluation")]
        work += [counted(self.shots, "shot"), counted(self.jobs, "job")] * bool(self.shots)
        work += [device_time(self.qpu_seconds, self.device)] * bool(self.qpu_seconds)
        rows.append(("method", method_on(self.optimizer, self.device or self.backend)))
        rows += [("work", f"{', '.join(work)}, {self.seconds:.3g} s"), ("seed", str(self.seed))]
        return rows if self.folder is None else [*rows, ("saved in", str(self.folder))]

    def _notes(self) -> list[str]:
        return [*self._verdict(), *self._comparison.notes(self._least_lead), *self._on_mixed()]

    def _verdict(self) -> list[str]:
        if self.stop_reason == StopReason.TOLERANCE or (self.shots and self.converged):
            return []
        widen = "a wider hidden layer" if len(self.network.widths) > 2 else "a hidden layer"
        if self.stop_reason != StopReason.MINIMUM:
            return [_REMEDIES[self.stop_reason]]
        if self.shots:
            return [
                f"The cost is more than {self.tol:g} below {format_cost(self.ceiling or 1)}. Raise "
                f"the budget. If exact training ends here too, the network needs {widen}."
                + " A device's noise in preparing and reading mixed outputs is learned with them."
                * (self.training.has_mixed_outputs and self.device is not None)
            ]
        if self.ceiling is None:
            return [
                "The cost is at a maximum. Whether any channel does better is not known: "
                f"another seed or {widen} will tell."
            ]
        if self.converged:
            return [
                "No channel fits these pairs perfectly, and none does clearly better than this."
            ]
        return [
            f"The cost is at a maximum, but some channel reaches {format_cost(self.ceiling)}. "
            f"Try {widen}, or another seed."
        ]

    def _on_mixed(self) -> list[str]:
        """Pure outputs pin a channel down far more than mixed ones, so only those are counted."""
        if not self.training.has_mixed_outputs:
            return []
        inputs, notes = self.training.residuals().inputs, []
        if (spanned := np.linalg.matrix_rank(inputs, rtol=1e-8)) < inputs.shape[1]:
            notes.append(
                f"The inputs span {spanned:,} of the {inputs.shape[1]:,} dimensions of operators, "
                "so other channels may fit them as well. Add random inputs."
            )
        if self.target is not None and len(self.target) == 1 and self.training.inputs.ndim == 2:
            notes.append(
                "The target keeps states pure, and the outputs are mixed. The network learns their "
                "noise too, which the risk and the distance count as its error."
            )
        return notes


def format_cost(cost: float) -> str:
    """Show a cost with four decimals, or as its distance from 1 where those would hide it."""
    return f"1 - {1 - cost:.1e}" if 0 < 1 - cost < 1e-4 else f"{cost:.4f}"


def _beside_baselines(costs: Costs) -> str:
    others = ", ".join(
        f"{name}: {format_cost(each.mean())}" for name, each in costs.baselines.items()
    )
    return (
        f"{format_cost(costs.network.mean())} on {counted(len(costs.network), 'pair')} ({others})"
    )
