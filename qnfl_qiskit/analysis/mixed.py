"""What pairs with mixed states can teach: the risk that they leave, and the floor that they set."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qnfl_qiskit.analysis.directions import ansatz_directions, commuting_directions
from qnfl_qiskit.analysis.needs import AnsatzNeeds
from qnfl_qiskit.analysis.report import Report
from qnfl_qiskit.data.densities import blocks
from qnfl_qiskit.data.haar import haar_isometries
from qnfl_qiskit.data.mixed.commutant import mixtures
from qnfl_qiskit.support.display import counted, format_number

_FAINT = 0.01


class MixedReport(Report):
    """A `Report` for a `MixedSet`. The expected risk is that of a unitary target.

    Attributes:
        misfit: The floor: the least loss that any unitary has on the pairs.
        contrast: How far above it a random unitary's loss lies.
        schmidt_ranks: The rank of each input's state on the system.
        cluster_dimensions, multiplicities: The blocks into which the inputs split their span, and
            how often each repeats one pattern.
    """

    _data: Any

    def __init__(self, data: Any, needs: AnsatzNeeds | None = None) -> None:
        super().__init__(data, needs)
        self.multiplicities = list(data.geometry.multiplicities)
        if data.has_mixed_inputs:  # what bounds their purifications bounds them
            self.bound_kind, self.bound = "general", self._general_bound

    @property
    def misfit(self) -> float:
        return self._data.span.floor

    @property
    def contrast(self) -> float:
        return self._data.span.contrast

    @property
    def is_opr(self) -> Any:
        """The paper defines it for pure inputs only."""
        return None if self._data.has_mixed_inputs else super().is_opr

    @property
    def conclusion(self) -> str:
        if not self.contrast:
            return "These pairs teach nothing: every unitary has the same loss on them."
        return super().conclusion

    @property
    def shortfall(self) -> list[str]:
        return [self.conclusion] if not self.contrast else super().shortfall

    @property
    def advice(self) -> list[str]:
        advice = list(super().advice)
        if self.misfit > 0:
            advice.append(
                f"No unitary has a loss below {format_number(self.misfit)} on these pairs, so a "
                "run that reaches this floor has converged. The expected risk holds for a unitary "
                "target, with or without white noise. A dissipative network can learn any channel."
            )
        if 0 < self.contrast < _FAINT:
            advice.append(
                f"A random unitary's loss lies only {format_number(self.contrast)} above the "
                "floor, so a device needs many shots. Purer states would help."
            )
        return advice

    def causes_of(self, loss: float, tol: float) -> list[str]:
        floor = f"The floor of these pairs is {format_number(self.misfit)}, and this is above it."
        return [floor] * (self.misfit > 0) + self._ansatz_causes()

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {
            "multiplicities": self.multiplicities,
            "contrast": self.contrast,
        }

    @property
    def _is_noisy(self) -> bool:
        return False

    @property
    def _is_link_exact(self) -> bool:
        return self._data.has_mixed_inputs or super()._is_link_exact

    def _on_clusters(self) -> list[str]:
        if not self._data.has_mixed_inputs:
            return super()._on_clusters()
        if self.multiplicities == [1]:
            return []
        more = " Equal eigenvalues leave more open, and may call for more than one."
        return [
            "Some unitaries commute with all these inputs, and the pairs cannot tell the target "
            "from its product with them. Unlike an entangled input, a mixed one keeps no phases "
            "between its eigenvectors. One more random input within their span would take the "
            f"expected risk {self._change_with(self.known_dimension)}."
            + (more if max(self.multiplicities) > 1 else "")
        ]

    def _on_span(self) -> list[str]:
        d, known = self._data.dimension, self.known_dimension
        if not self._data.has_mixed_inputs or known == d:
            return super()._on_span()
        return [
            f"The inputs span {known:,} of {d:,} dimensions, and say nothing about the rest. Two "
            "random inputs of full rank determine the whole target."
        ]

    def _rows(self) -> Sequence[Sequence[str]]:
        of_pure_inputs = ("OPR", "linearly independent") * self._data.has_mixed_inputs
        rows = [row for row in super()._rows() if row[0] not in of_pure_inputs]
        contrast = f"{format_number(self.contrast)} (a random unitary's loss above the floor)"
        return [*rows, ("floor", format_number(self.misfit)), ("contrast", contrast)]


class MixedNeeds(AnsatzNeeds):
    """For mixed inputs, which leave a direction open if it commutes with all of them."""

    _data: Any

    @cached_property
    def fixed(self) -> int:
        return self._fixed_by(len(self._data))

    @property
    def is_trapped(self) -> bool:
        return False

    @cached_property
    def _doubt(self) -> str | None:
        if (multiplicities := self._data.geometry.multiplicities) == (1,):
            return super()._doubt
        return f"they leave {counted(sum(m * m for m in multiplicities) - 1, 'phase')} open"

    def _are_enough(self, count: int) -> bool:
        return self._fixed_by(count) == self.directions

    def _fixed_by(self, count: int) -> int:
        """Take the first inputs, and then random ones of their rank."""
        data, rng = self._data, np.random.default_rng(1)
        d, rank = data.dimension, max(data.geometry.ranks)
        operators = blocks(data.input_states[:count], d).reshape(-1, d, d)
        if count > len(data):
            roots = haar_isometries(count - len(data), d, rank, rng) * rng.random(rank) / rank**0.5
            operators = np.concatenate([operators, roots @ roots.conj().mT])
        found = commuting_directions(self._ansatz, mixtures(operators), data.precision)
        return min(found, ansatz_directions(self._ansatz))
