"""How many samples a given ansatz needs."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from qnfl_qiskit.analysis.directions import ansatz_directions, fixed_directions
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.geometry.subspace import find_geometry
from qnfl_qiskit.data.haar import haar_isometries, haar_states, product_states
from qnfl_qiskit.data.states import EXACT
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.support.display import counted

_MOST_ROUNDS = 9  # so sectors of up to about 256 dimensions are noticed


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
    def is_saturated(self) -> bool:
        """Whether most angles repeat others, so that more of the same gates would add nothing."""
        return 2 * self.directions < self._ansatz.num_parameters

    @property
    def is_restricted(self) -> bool:
        return self.directions < self._data.dimension**2 - 1

    @property
    def is_enough(self) -> bool:
        return self.fixed == self.directions and self._doubt is None

    @property
    def conclusion(self) -> str:
        total = counted(self.directions, "direction")
        if self.is_enough:
            return f"These data are enough for a target of the ansatz's form: they fix its {total}."
        if self.fixed == self.directions:
            return f"These data may not be enough: they fix all {total}, but {self._doubt}."
        needed = "a symmetry traps them"
        if self.samples is not None:
            needed = f"it needs {counted(self.samples, 'sample')}"
        fixed = f"they fix {self.fixed:,} of its {total}"
        return f"These data are not enough for this ansatz: {fixed}, and {needed}."

    @property
    def advice(self) -> list[str]:
        if self.is_enough:
            return [
                "With the fewest samples, distant angles may fit as well. One more sample, or "
                "held-out pairs, will tell."
            ] * (self.samples == len(self._data))
        if self.fixed == self.directions:
            return [
                "So distant angles may fit these pairs as well, and differ from the target by "
                "signs or phases. Adding 1 random sample would rule that out."
            ]
        rank, more = max(self._data.geometry.ranks), self.samples_with_random_ones - len(self._data)
        kind = "of product states" if self._data.has_product_inputs else f"of rank {rank}"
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
    def _doubt(self) -> str | None:
        """Say why a unitary far from the target may act on all inputs as it does, if one may."""
        data, rng = self._data, np.random.default_rng(0)
        if (clusters := len(data.geometry.cluster_dimensions)) > 1:
            return f"they form {clusters:,} orthogonal clusters"
        if data.geometry.known_dimension == data.dimension:
            return None
        own = haar_states(1, data.geometry.known_dimension, rng) @ data.geometry.basis.T
        usual = self._drawn(1, 1, rng)[0]
        rounds = min(data.system_qubits + 1, _MOST_ROUNDS)
        *_, visited = self._orbits(own, rounds)
        *_, reference = self._orbits(usual, rounds)
        noise = max(1e-6, 30 * data.precision)
        if _span(visited, noise) < _span(reference, max(1e-3, 3 * noise)):
            return "they keep to sectors of a symmetry"
        return None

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
        # A sector of dimension s has at most s^2 directions, and s states fix them.
        rounds = math.ceil(math.log2(min(size, math.sqrt(self.directions)) + 1)) + 2
        orbits = self._orbits(states, rounds)
        return not any(self._is_enough(each[:, None], self._data.precision) for each in orbits)

    def _orbits(self, states: np.ndarray, rounds: int) -> Iterator[np.ndarray]:
        """Yield the states and where the ansatz takes them at random angles, doubling each time."""
        rng = np.random.default_rng(2)
        for _ in range(rounds):
            angles = rng.uniform(0, 2 * np.pi, self._ansatz.num_parameters)
            moved = engine_for(self._ansatz, states.T).apply(angles).output.T
            yield (states := np.vstack([states, moved]))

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

    def _are_enough(self, count: int) -> bool:
        data, rng = self._data, np.random.default_rng(1)
        if count >= len(data) and self.fixed == self.directions:
            return True
        states, more = data.input_matrices.mT[:count], max(0, count - len(data))
        if more:
            rank = max(data.geometry.ranks)
            drawn = np.zeros((more, *states.shape[1:]), complex)
            drawn[:, :rank] = self._drawn(more, rank, rng)
            states = np.concatenate([states, drawn])
        return self._is_enough(states, data.precision)

    def _drawn(self, count: int, rank: int, rng: np.random.Generator) -> np.ndarray:
        """Random samples of the data's kind, indexed [sample, reference, system]."""
        if self._data.has_product_inputs:
            return product_states(count, self._data.system_qubits, rng)[:, None]
        return haar_isometries(count, self._data.dimension, rank, rng).mT / rank**0.5

    def _is_enough(self, states: np.ndarray, precision: float = EXACT) -> bool:
        geometry = find_geometry(states, precision)
        is_possible = geometry.unknowns >= self.directions
        return is_possible and fixed_directions(self._ansatz, geometry) == self.directions


def _span(states: np.ndarray, noise: float) -> int:
    gram = states @ states.conj().T if len(states) < states.shape[1] else states.conj().T @ states
    return int(np.sum(np.linalg.eigvalsh(gram) > noise**2))
