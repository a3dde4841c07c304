"""What a training set can teach, and what would improve it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qnfl_qiskit import theory
from qnfl_qiskit.data.geometry.links import spanning_forest
from qnfl_qiskit.data.known_outputs import known_outputs
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.display import Summary, counted, format_number
from qnfl_qiskit.support.errors import InputError

ILL_CONDITIONED = 1e4
WEAK_LINK = 0.1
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
    """

    def __init__(self, data: TrainingSet) -> None:
        geometry, d = data.geometry, data.dimension
        self._data = data
        self.schmidt_ranks = list(geometry.ranks)
        self.known_dimension = geometry.known_dimension
        self.cluster_dimensions = list(geometry.cluster_dimensions)
        self.is_independent = self.known_dimension == sum(geometry.ranks)
        self.condition_number = geometry.condition_number
        self.weakest_link = geometry.weakest_link
        self.precision = data.precision
        self.expected_risk = theory.expected_risk(d, geometry.cluster_dimensions)
        bounds = {"general": theory.general_bound(d, geometry.ranks)}
        if geometry.weakest_link is None:
            bounds["orthogonal"] = theory.orthogonal_bound(d, geometry.ranks)
        if self.known_dimension == max(geometry.ranks):
            bounds["dependent"] = theory.dependent_bound(d, geometry.ranks)
        self.bound_kind, self.bound = max(bounds.items(), key=lambda item: item[1])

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
        return data.loss_of(known_outputs(data) @ data.geometry.basis.conj().T)

    @property
    def warnings(self) -> list[str]:
        """Why a small loss on these data may hide a large risk, if it may."""
        found = []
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

    @cached_property
    def advice(self) -> list[str]:
        """What the data leave open and what would improve them, in plain words."""
        advice = [*self._on_misfit(), *self._on_clusters(), *self._on_span()]
        if self.expected_risk == 0:
            advice.append("These inputs are enough to determine the whole target.")
        if not self.is_opr and len(self.cluster_dimensions) == 1:
            advice.append(
                "The inputs are not OPR, but only because of their reference parts. Their "
                "supports overlap, which is what counts, so nothing is lost."
            )
        if warnings := self.warnings:
            advice += warnings
            advice.append(
                "More random samples, or more even Schmidt amplitudes, would help. The optimizer "
                "'conditioned' is not affected, but the others are, and so is a device."
            )
        return advice

    def _on_misfit(self) -> list[str]:
        if self.misfit <= max(_MISFIT, self._data.loss_floor):
            return []
        return [
            f"No unitary fits these pairs: a direct fit leaves a loss of "
            f"{format_number(self.misfit)}. The expected risk assumes exact outputs, so the real "
            "one is higher. Check system_qubits and the qubit order; if the inputs are noisy "
            "too, give their precision."
        ]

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
            "condition_number weakest_link misfit bound bound_kind expected_risk advice"
        )
        return self._data.as_dict() | {name: getattr(self, name) for name in names.split()}

    def _title(self) -> str:
        return "What these data can teach"

    def _rows(self) -> Sequence[Sequence[str]]:
        link = "none" if self.weakest_link is None else f"{self.weakest_link:.2g}"
        mean = "mean over Haar-random targets"
        return [
            *self._data.overview(),
            ("OPR", "yes" if self.is_opr else "no"),
            ("linearly independent", "yes" if self.is_independent else "no"),
            ("known dimension", f"{self.known_dimension:,} of {self._data.dimension:,}"),
            ("clusters", f"{len(self.cluster_dimensions):,}"),
            ("condition number", f"{self.condition_number:.3g}"),
            ("weakest link", link if self._is_link_exact else f"{link} or more"),
            ("bound", f"{format_number(self.bound)}  ({self.bound_kind}; on the {mean})"),
            ("expected risk", f"{format_number(self.expected_risk)}  ({mean})"),
        ]

    def _notes(self) -> Sequence[str]:
        return self.advice


def analyze(data: TrainingSet) -> Report:
    """Say, without training, what a training set can teach and what would improve it."""
    if not isinstance(data, TrainingSet):
        raise InputError(
            f"data must be a TrainingSet, not {type(data).__name__}. Make one with TrainingSet, "
            "TrainingSet.from_target, TrainingSet.load or random_training_set."
        )
    return Report(data)
