"""How many samples a given ansatz needs."""

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np

from qnfl_qiskit.analysis.directions import ansatz_directions, fixed_directions
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.geometry.subspace import find_geometry
from qnfl_qiskit.data.haar import are_products, haar_isometries, haar_states, product_states
from qnfl_qiskit.data.states import EXACT
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.support.display import counted


class AnsatzNeeds:
    """Each figure is computed when it is first read."""

    def __init__(self, data: TrainingSet, ansatz: LoweredCircuit) -> None:
        self._data, self._ansatz = data, ansatz

    @cached_property
    def directions(self) -> int:
        return ansatz_directions(self._ansatz)

    @cached_property
    def fixed(self) -> int:
        return fixed_directions(self._ansatz, self._data.geometry)

    @cached_property
    def fits_any_target(self) -> bool:
        """Whether the ansatz can follow whatever a target does to these inputs."""
        unknowns = self._data.geometry.unknowns
        if self._ansatz.num_parameters < unknowns or self.fixed < unknowns:
            return False
        return self.fixed < self.directions or not self.is_restricted

    @property
    def is_restricted(self) -> bool:
        return self.directions < self._data.dimension**2 - 1

    @property
    def conclusion(self) -> str:
        total = counted(self.directions, "direction")
        if self.fixed == self.directions:
            return f"These data are enough for this ansatz: they fix all its {total}."
        needed = "a symmetry traps them"
        if self.samples is not None:
            needed = f"it needs {counted(self.samples, 'sample')}"
        fixed = f"they fix {self.fixed:,} of its {total}"
        return f"These data are not enough for this ansatz: {fixed}, and {needed}."

    @property
    def advice(self) -> list[str]:
        if self.fixed == self.directions:
            return [
                "That holds for a target within the ansatz's reach, and near its angles: with the "
                "fewest samples, a distant circuit may fit as well. One more sample, or held-out "
                "pairs, will tell."
            ]
        rank, more = max(self._data.geometry.ranks), self.samples_with_random_ones - len(self._data)
        kind = "of product states" if self._has_products else f"of rank {rank}"
        remedy = f"Adding {counted(more, 'random sample')} {kind} would fix all directions"
        if self.is_trapped:
            return [
                "The inputs lie in sectors of a symmetry of the ansatz, such as those of fixed "
                f"spin, and no more samples from there would be enough. {remedy}."
            ]
        scope = " The bound is for Haar-random targets, and not for one within the ansatz's reach."
        return [
            f"Other angles fit these pairs equally well. {remedy}.{scope * self.fits_any_target}"
        ]

    @cached_property
    def is_trapped(self) -> bool:
        """Whether the inputs keep to sectors of a symmetry in which no samples would be enough.

        The ansatz itself moves states around within such sectors, and never out of them.
        """
        size, geometry = self._data.dimension, self._data.geometry
        if self.fixed == self.directions or self.directions == size**2 - 1:
            return False
        rng = np.random.default_rng(0)
        states = np.array([haar_states(1, len(s.basis), rng)[0] @ s.basis for s in geometry.spans])
        visited = [states]
        # A sector of dimension s has at most s^2 directions, and s states fix them.
        for _ in range(math.ceil(math.log2(min(size, math.sqrt(self.directions)) + 1)) + 2):
            columns = np.vstack(visited).T
            angles = rng.uniform(0, 2 * np.pi, self._ansatz.num_parameters)
            visited.append(engine_for(self._ansatz, columns).apply(angles).output.T)
            if self._is_enough(np.vstack(visited)[:, None], self._data.precision):
                return False
        return True

    @cached_property
    def samples(self) -> int | None:
        """The fewest that fix all directions: these in their order, and then more of their kind."""
        return None if self.is_trapped else self.samples_with_random_ones

    @cached_property
    def samples_with_random_ones(self) -> int:
        low = 0 if self.fixed == self.directions else len(self._data)
        more = 1
        while not self._are_enough(low + more):
            more *= 2
        counts = range(low + more // 2 + 1, low + more)
        return counts.start + bisect_left(counts, True, key=self._are_enough)

    @cached_property
    def _has_products(self) -> bool:
        geometry = self._data.geometry
        return max(geometry.ranks) == 1 and are_products(
            geometry.supports.vectors, self._data.precision
        )

    def _are_enough(self, count: int) -> bool:
        data, rng = self._data, np.random.default_rng(1)
        if count >= len(data) and self.fixed == self.directions:
            return True
        states, more = data.input_matrices.mT[:count], max(0, count - len(data))
        if more:
            rank = max(data.geometry.ranks)
            drawn = np.zeros((more, *states.shape[1:]), complex)
            if self._has_products:
                drawn[:, 0] = product_states(more, data.system_qubits, rng)
            else:
                drawn[:, :rank] = haar_isometries(more, data.dimension, rank, rng).mT / rank**0.5
            states = np.concatenate([states, drawn])
        return self._is_enough(states, data.precision)

    def _is_enough(self, states: np.ndarray, precision: float = EXACT) -> bool:
        geometry = find_geometry(states, precision)
        is_possible = geometry.unknowns >= self.directions
        return is_possible and fixed_directions(self._ansatz, geometry) == self.directions
