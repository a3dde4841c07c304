"""What a training set can teach, and what would improve it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qnfl_qiskit import theory
from qnfl_qiskit.data.geometry.links import spanning_forest
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.display import Summary, counted, format_number
from qnfl_qiskit.support.threads import one_blas_thread

if TYPE_CHECKING:
    from qnfl_qiskit.analysis.needs import AnsatzNeeds

ILL_CONDITIONED = 1e4
WEAK_LINK = 0.1
NO_BOUND = ("lower bound", "does not apply: this ansatz cannot fit a Haar-random target")
# The default tolerance of training: pairs that fit worse than this will not converge.
_MISFIT = 1e-6


class Report(Summary):
    """The structure of a training set, and the risk that it leaves.

    Attributes:
        schmidt_ranks: Each input's Schmidt rank.
        known_dimension: The dimension that the supports of all inputs span.
        cluster_dimensions: The same for each cluster of samples whose supports overlap.
        is_independent: Whether the supports are linearly independent (the paper's Definition 2).
        condition_number: Largest over smallest curvature of the loss on the known subspace.
        weakest_link: The weakest overlap that holds a cluster together, from 0 to 1, or None.
        bound: The highest of the paper's lower bounds on the mean risk that applies.
        bound_kind: Which one that is: "general", "orthogonal" or "dependent".
        expected_risk: The exact mean risk after perfect training, over Haar-random targets.
        bound_applies: False if the ansatz cannot fit a Haar-random target on these inputs.
        ansatz_directions: In how many directions its angles can move the ansatz's unitary.
        fixed_directions: How many of them these data fix.
        samples_needed: How many samples of this kind fix them all; None if a symmetry traps them.
            Without an ansatz, all three are None.
    """

    def __init__(self, data: TrainingSet, needs: "AnsatzNeeds | None" = None) -> None:
        geometry, d = data.geometry, data.dimension
        self._data, self._needs = data, needs
        self.schmidt_ranks = list(geometry.ranks)
        self.known_dimension = geometry.known_dimension
        self.cluster_dimensions = list(geometry.cluster_dimensions)
        self.is_independent = self.known_dimension == sum(geometry.ranks)
        self.condition_number = geometry.condition_number
        self.weakest_link = geometry.weakest_link
        self.precision = data.precision
        self._blocks = d, geometry.cluster_dimensions, geometry.multiplicities
        self.expected_risk = theory.expected_risk(*self._blocks)
        self._general_bound = theory.general_bound(d, geometry.ranks)
        bounds = {"general": self._general_bound}
        if geometry.weakest_link is None:
            bounds["orthogonal"] = theory.orthogonal_bound(d, geometry.ranks)
        if self.known_dimension == max(geometry.ranks):
            bounds["dependent"] = theory.dependent_bound(d, geometry.ranks)
        self.bound_kind, self.bound = max(bounds.items(), key=lambda item: item[1])

    @property
    def bound_applies(self) -> bool:
        return self._needs is None or self._needs.fits_any_target

    @property
    def risk_deviation(self) -> float:
        """The standard deviation of one perfect training's risk about `expected_risk`."""
        return theory.risk_deviation(*self._blocks)

    @property
    def shortfall(self) -> list[str]:
        """Why angles that fit these pairs may yet be wrong for the ansatz given, and the cure."""
        if self._needs is None:
            return []
        if self._needs.is_enough:
            return self._needs.advice if self._needs.is_restricted else []
        return [self.conclusion, *self.advice[:1]]

    @property
    def ansatz_directions(self) -> int | None:
        return None if self._needs is None else self._needs.directions

    @property
    def fixed_directions(self) -> int | None:
        return None if self._needs is None else self._needs.fixed

    @property
    def samples_needed(self) -> int | None:
        return None if self._needs is None else self._needs.samples

    @cached_property
    def is_opr(self) -> bool:
        """Whether non-orthogonal inputs connect all samples (the paper's Definition 1)."""
        if len(self.cluster_dimensions) > 1:
            return False
        states = self._data.input_matrices.mT.reshape(len(self._data), -1)
        forest = spanning_forest(states, np.ones(len(states), int), self.precision, any_link=True)
        return len(forest.clusters) == 1

    @cached_property
    def misfit(self) -> float:
        """The loss of the unitary that is read off the pairs; 0 if they all agree with one."""
        data = self._data
        with one_blas_thread(data.dimension):
            return data.loss_of(data.known_outputs @ data.geometry.basis.conj().T)

    @property
    def warnings(self) -> list[str]:
        """Why a small loss on these data may hide a large risk, if it may."""
        found: list[str] = []
        if self.condition_number > ILL_CONDITIONED:
            found.append(
                f"The data are ill-conditioned (condition number {self.condition_number:.1e}): "
                "the loss hardly sees some directions, so a small loss can hide a large risk."
            )
        if self._is_link_exact and self.weakest_link is not None and self.weakest_link < WEAK_LINK:
            found.append(
                f"Some samples are joined only by a weak overlap ({self.weakest_link:.2g}): the "
                "loss hardly sees their relative phase, so a small loss can hide a large risk."
            )
        return found

    @property
    def conclusion(self) -> str:
        """The one thing to know."""
        if self._is_noisy:
            loss = format_number(self.misfit)
            return f"No unitary fits these pairs: a direct fit leaves a loss of {loss}."
        if self._needs is not None:
            return self._needs.conclusion
        if self.expected_risk == 0:
            return "These data are enough to determine the whole target."
        return (
            "These data are not enough for a target of unknown form: perfect training leaves a "
            f"mean risk of {format_number(self.expected_risk)}."
        )

    @cached_property
    def advice(self) -> list[str]:
        """What the data leave open and what would improve them, in plain words."""
        advice, needs = [], self._needs
        if self._is_noisy:
            advice.append(
                "No unitary fits the pairs, while the figures here assume exact outputs, so the "
                "real risk is higher. Check system_qubits and the qubit order; if the inputs are "
                "noisy too, give their precision."
            )
        if needs is not None and needs.is_restricted:
            advice += needs.advice
        else:
            advice += self._on_clusters() + self._on_span()
            if self.is_opr is False and len(self.cluster_dimensions) == 1:
                advice.append(
                    "The inputs split into orthogonal groups, but only because of their reference "
                    "parts. Their supports overlap, which is what counts, so nothing is lost."
                )
        if warnings := self.warnings:
            advice += warnings
            advice.append(
                "More random samples, or more even Schmidt amplitudes, would help. The optimizer "
                "'conditioned' is not affected, but the others are, and so is a device."
            )
        return advice

    def causes_of(self, loss: float, tol: float) -> list[str]:
        """Name what in the data or the ansatz can have kept a training at this loss."""
        causes, data, needs = [], self._data, self._needs
        # The direct fit absorbs a share of the noise, and a small ansatz a smaller one.
        numbers, unknowns = 2 * (data.input_matrices.size - len(data)), data.geometry.unknowns
        left = numbers - (unknowns if needs is None else needs.fixed)
        is_noise = loss <= 1.5 * self.misfit * max(1, left / max(1, numbers - unknowns))
        if self.misfit > tol:
            causes.append(
                f"The pairs are noisy: the unitary that is read off them has a loss of "
                f"{format_number(self.misfit)} itself."
                + (" That accounts for this loss, so raise tol above it." if is_noise else "")
            )
        return causes if is_noise else causes + self._ansatz_causes()

    def _ansatz_causes(self) -> list[str]:
        if (needs := self._needs) is None or needs.fits_any_target:
            return []
        cure = "other gates: most of its angles repeat others" if needs.is_saturated else None
        return [
            f"These pairs pin down {self._data.geometry.unknowns:,} numbers of a unitary, and the "
            f"ansatz can adjust only {needs.fixed:,} of them. Unless the target is of its own "
            f"form, it needs {cure or 'more layers'}."
        ]

    @property
    def _is_noisy(self) -> bool:
        return self.misfit > max(_MISFIT, self._data.loss_floor)

    def _on_clusters(self) -> list[str]:
        if len(self.cluster_dimensions) == 1:
            return []
        return [
            f"These samples form {len(self.cluster_dimensions):,} orthogonal clusters, and say "
            "nothing about the phases between them. One sample that overlaps them all would "
            f"take the expected risk {self._change_with(self.known_dimension)}."
        ]

    def _on_span(self) -> list[str]:
        d, known, rank = self._data.dimension, self.known_dimension, max(self.schmidt_ranks)
        if known == d:
            return []
        missing = d - known
        cure = f"{counted(math.ceil(missing / rank), 'more random sample')} of rank {rank}"
        if missing > rank:
            cure += f", or a single one of rank {missing},"
        advice = [
            f"The inputs span {known:,} of {d:,} dimensions, and say nothing about the rest. "
            f"Adding {cure} would take the expected risk {self._change_with(d)}."
        ]
        if not self.is_independent:
            total = sum(self.schmidt_ranks)
            advice.append(
                f"The supports repeat directions: their ranks add up to {total:,}, but they span "
                f"only {known:,}. Independent, overlapping samples of the same ranks would take "
                f"the expected risk {self._change_with(min(total, d))}."
            )
        return advice

    def _change_with(self, dimension: int) -> str:
        better = theory.expected_risk(self._data.dimension, [dimension])
        return f"from {format_number(self.expected_risk)} to {format_number(better)}"

    @property
    def _is_link_exact(self) -> bool:
        return (self.weakest_link or 0) < self._data.geometry.forest.good_enough

    def as_dict(self) -> dict[str, Any]:
        names = (
            "schmidt_ranks is_opr is_independent known_dimension cluster_dimensions "
            "condition_number weakest_link misfit bound bound_kind expected_risk bound_applies "
            "ansatz_directions fixed_directions samples_needed conclusion advice"
        )
        return self._data.as_dict() | {name: getattr(self, name) for name in names.split()}

    def _title(self) -> str:
        return self.conclusion

    def _rows(self) -> Sequence[Sequence[str]]:
        link = "none" if self.weakest_link is None else f"{self.weakest_link:.2g}"
        needed = self.samples_needed or "none of this kind are enough"
        return [
            *self.direction_rows(),
            *[("samples needed", str(needed))] * (self._needs is not None),
            *self.theory_rows(),
            *self._data.overview(),
            ("OPR", f"{'yes' if self.is_opr else 'no'} (orthogonal partitioning resistant)"),
            ("linearly independent", "yes" if self.is_independent else "no"),
            ("known dimension", f"{self.known_dimension:,} of {self._data.dimension:,}"),
            ("clusters", f"{len(self.cluster_dimensions):,}"),
            ("condition number", f"{self.condition_number:.3g}"),
            ("weakest link", link if self._is_link_exact else f"{link} or more"),
        ]

    def direction_rows(self) -> list[tuple[str, str]]:
        if self._needs is None:
            return []
        fixed, total = self._needs.fixed, self._needs.directions
        return [("directions", f"the data fix {fixed:,} of the ansatz's {total:,}")]

    def theory_rows(self) -> list[tuple[str, str]]:
        if not self.bound_applies:
            return [NO_BOUND]
        mean = "mean over Haar-random targets"
        return [
            ("expected risk", f"{format_number(self.expected_risk)} ({mean})"),
            ("lower bound", f"{format_number(self.bound)} ({self.bound_kind}; on the {mean})"),
        ]

    def _notes(self) -> Sequence[str]:
        return self.advice
