"""A trained dissipative network, beside the constant output that it has to beat."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.dqnn.commutators import uncertainty_rows
from qnfl_qiskit.dqnn.losses import NetworkProblem
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, best_constant
from qnfl_qiskit.dqnn.widths import MAX_CIRCUIT_WIDTH, format_widths
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.display import Summary, counted

_PLAIN_FIELDS = (
    "cost baseline validation_cost validation_baseline margin margin_stderr beats_baseline loss "
    "converged stop_reason steps evaluations seconds seed backend optimizer tol uncertainty cnots"
)
_REMEDIES = {
    StopReason.MINIMUM: "The cost is at a maximum below 1. Perhaps no channel fits these pairs; "
    "another seed or a wider hidden layer will tell.",
    StopReason.MAX_ITERATIONS: "The steps ran out. Raise max_iterations to go on.",
    StopReason.CALLBACK: "The callback stopped the run.",
    StopReason.INTERRUPTED: "The run was interrupted. With a folder, repeating it goes on.",
}


@dataclass(kw_only=True, repr=False, eq=False)
class Fit(Summary):
    """The result of `train`. A cost is a mean fidelity: higher is better, and 1 is perfect.

    Attributes:
        network: The trained network.
        training, validation: The pairs, each with `.inputs` and `.outputs`.
        history, validation_history: Their costs at the start and after each step.
        uncertainty: If asked for, `Uncertainty.as_dict()` and the `step`, at a choice of steps.
        evaluations: How often the training cost was computed, with or without its gradient.
    """

    network: Network
    training: Pairs
    validation: Pairs | None
    optimizer: str
    tol: float
    seed: int
    history: list[float] = field(default_factory=list)
    validation_history: list[float] = field(default_factory=list)
    uncertainty: list[dict[str, Any]] = field(default_factory=list)
    stop_reason: StopReason = StopReason.INTERRUPTED
    evaluations: int = 0
    seconds: float = 0.0
    folder: Path | None = None

    backend = "exact"

    @cached_property
    def cost(self) -> float:
        return float(self.training.fidelities(self.network.chain).mean().clip(0, 1))

    @property
    def loss(self) -> float:
        return 1 - self.cost

    @property
    def converged(self) -> bool:
        """Whether the cost came within `tol` of 1."""
        return self.stop_reason == StopReason.TOLERANCE

    @cached_property
    def cnots(self) -> int | None:
        """Those of `network.circuit()`; None where a layer is too wide for that to be of use."""
        if max(self.network.widths[:-1]) > MAX_CIRCUIT_WIDTH:
            return None
        return self.network.circuit().count_ops().get("cx", 0)

    @property
    def steps(self) -> int:
        return max(len(self.history) - 1, 0)

    @property
    def baseline(self) -> float:
        """The training cost of the best constant output, which ignores the input."""
        return self._constant[0]

    @property
    def validation_cost(self) -> float | None:
        return None if self._validated is None else float(self._validated[0].mean())

    @property
    def validation_baseline(self) -> float | None:
        """The validation cost of that same constant, which has seen only the training pairs."""
        return None if self._validated is None else float(self._validated[1].mean())

    @property
    def margin(self) -> float | None:
        """How far the network is ahead of the constant on the validation pairs."""
        return None if self._validated is None else float(np.subtract(*self._validated).mean())

    @property
    def margin_stderr(self) -> float | None:
        if self._validated is None or self._validated.shape[1] < 2:
            return None
        gains = np.subtract(*self._validated)
        return float(gains.std(ddof=1) / np.sqrt(len(gains)))

    @property
    def beats_baseline(self) -> bool | None:
        """Whether the margin exceeds two standard errors and `tol`; None if that can't be told."""
        if self.margin is None or self.margin_stderr is None:
            return None
        return self.margin > max(2 * self.margin_stderr, self.tol)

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
    def _constant(self) -> tuple[float, np.ndarray]:
        return best_constant(self.training.outputs)

    @cached_property
    def _validated(self) -> np.ndarray | None:
        """The network's and the constant's fidelity on each validation pair."""
        if self.validation is None:
            return None
        of_constant = np.abs(self.validation.outputs @ self._constant[1].conj()) ** 2
        return np.array([self.validation.fidelities(self.network.chain), of_constant]).clip(0, 1)

    def _title(self) -> str:
        return (
            f"Dissipative network {format_widths(self.network.widths)}, trained with "
            f"{self.optimizer} on {self.backend}: {'' if self.converged else 'NOT '}converged"
        )

    def _rows(self) -> list[tuple[str, str]]:
        rows = [("cost", _beside(self.cost, self.baseline, self.training.size))]
        if self._validated is not None:
            cost, baseline = self._validated.mean(axis=1)
            rows.append(("validation cost", _beside(cost, baseline, self._validated.shape[1])))
        if self.margin_stderr is not None:
            rows.append(("margin", f"{self.margin:+.4f} ± {self.margin_stderr:.4f} on validation"))
        if self.uncertainty:
            rows += uncertainty_rows(self.uncertainty[-1])
        if self.cnots is not None:
            rows.append(("circuit", counted(self.cnots, "CNOT")))
        work = counted(self.steps, "step"), counted(self.evaluations, "evaluation")
        rows += [("work", f"{', '.join(work)}, {self.seconds:.3g} s"), ("seed", str(self.seed))]
        return rows if self.folder is None else [*rows, ("saved in", str(self.folder))]

    def _notes(self) -> list[str]:
        notes = [] if self.converged else [_REMEDIES[self.stop_reason]]
        if self.beats_baseline is False or self.cost <= self.baseline + self.tol:
            where = "validation" if self.beats_baseline is False else "training"
            notes.append(
                f"On the {where} pairs the network is not clearly better than a constant output, "
                "so its cost is no evidence that it has learned anything about the input."
            )
        elif self.beats_baseline is None:
            notes.append("Give validation pairs to see whether this holds on fresh inputs.")
        return notes


def format_cost(cost: float) -> str:
    """Show a cost with four decimals, or as its distance from 1 where those would hide it."""
    return f"1 - {1 - cost:.1e}" if 0 < 1 - cost < 1e-4 else f"{cost:.4f}"


def _beside(cost: float, baseline: float, pairs: int) -> str:
    return f"{format_cost(cost)} on {counted(pairs, 'pair')} (constant output: {baseline:.4f})"
