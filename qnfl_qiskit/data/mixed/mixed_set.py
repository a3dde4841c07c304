"""The training set that `TrainingSet` makes where a state is mixed, or no unitary could fit."""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from qnfl_qiskit.channels import loss_on
from qnfl_qiskit.data.dense_set import DenseSet
from qnfl_qiskit.data.densities import depolarised, purities, square_roots
from qnfl_qiskit.data.geometry.outputs import infidelity, outputs_of_basis
from qnfl_qiskit.data.geometry.subspace import Geometry, find_geometry
from qnfl_qiskit.data.mixed.distances import Distances, LossSpan
from qnfl_qiskit.data.mixed.geometry import MixedGeometry, find_mixed_geometry
from qnfl_qiskit.data.states import EXACT, chosen_samples
from qnfl_qiskit.optimize.isometries import descend, lowest_minimum, random_starts
from qnfl_qiskit.support.errors import InputError, check_share
from qnfl_qiskit.support.threads import one_blas_thread

_STARTS = 12
_MOST_STARTED_DIMENSION = 64  # beyond it, a descent from afar takes many seconds


class MixedSet(DenseSet):
    """Pairs with vectors or density matrices on each side.

    Attributes:
        output_qubits: The outputs' system qubits. Only a dissipative network can change the number.
        noise: The share of each output's system that is white noise. It is kept as this number,
            since a noisy output of n qubits would take 4^n.
        target: A unitary, or a channel's Kraus operators along the first axis, if it is known.
    """

    has_phases = False

    def __init__(
        self,
        inputs: np.ndarray,
        outputs: np.ndarray,
        d: int,
        precision: float = EXACT,
        noise: float = 0.0,
    ) -> None:
        self.input_states, self._outputs = inputs.view(), outputs.view()
        self.input_states.flags.writeable = self._outputs.flags.writeable = False
        self.dimension, self.precision, self.noise = d, precision, noise
        self.system_qubits = d.bit_length() - 1
        self.reference_qubits = inputs.shape[1].bit_length() - d.bit_length()
        self.output_qubits = outputs.shape[1].bit_length() - 1 - self.reference_qubits
        self.input_circuits = self.output_circuits = (None,) * len(inputs)

    @classmethod
    def like(cls, data: Any, outputs: np.ndarray) -> MixedSet:
        """Return a set's inputs with other outputs, which may be mere estimates of states."""
        other = cls(data.input_states, outputs, data.dimension, data.precision)
        other.geometry = data.geometry
        return other

    def __getitem__(self, which: Any) -> MixedSet:
        """Return some of the pairs, chosen by a slice, a number, a list of numbers or a mask."""
        return self._part(chosen_samples(len(self), which), self.noise)

    def with_noise(self, noise: float) -> MixedSet:
        """Return the same pairs with the outputs' system depolarised, and the same target."""
        noise = check_share("noise", noise)
        return self._part(np.arange(len(self)), self.noise + noise - self.noise * noise)

    def states(self) -> tuple[np.ndarray, np.ndarray]:
        return self.input_states, depolarised(self._outputs, 2**self.output_qubits, self.noise)

    @property
    def has_mixed_inputs(self) -> bool:
        return self.input_states.ndim == 3

    @cached_property
    def roots(self) -> np.ndarray:
        """The inputs as mixtures of vectors, `[sample, term, reference index, system index]`."""
        roots = square_roots(
            self.input_states, 4 * self.precision * np.sqrt(self.input_states.shape[1])
        )
        return roots.mT.reshape(len(self), -1, 2**self.reference_qubits, self.dimension)

    @property
    def input_matrices(self) -> np.ndarray:
        """The inputs' purifications, `[sample, system index, further index]`."""
        return self.roots.reshape(len(self), -1, self.dimension).mT

    @property
    def output_matrices(self) -> NoReturn:
        raise InputError("This needs pure states on both sides, and these pairs have mixed ones.")

    @cached_property
    def geometry(self) -> Geometry:
        self.require_same_qubits()
        with one_blas_thread(self.dimension):
            if self.has_mixed_inputs:
                return find_mixed_geometry(
                    self.input_states, self.input_matrices.mT, self.precision
                )
            return find_geometry(self.input_matrices.mT, self.precision)

    @property
    def contents(self) -> list[np.ndarray]:
        return [self.input_states, self._outputs, np.array([self.noise, self.dimension])]

    def require_same_qubits(self) -> None:
        if self.output_qubits != self.system_qubits:
            raise InputError(
                f"The inputs' system has {self.system_qubits} qubits and the outputs' has "
                f"{self.output_qubits}, so no unitary fits them. Give one output for each input, "
                "on the same qubits, or train a dissipative network on them."
            )

    def distances(self, basis: np.ndarray) -> Distances:
        """Return the loss as a function of V B, for orthonormal columns B that span the inputs."""
        self.require_same_qubits()
        return Distances(self.roots, self._outputs, self.noise, basis)

    def losses_of(self, matrix: np.ndarray) -> np.ndarray:
        """Return a unitary's loss on each pair, Tr(V rho V^H - sigma)^2 / 2."""
        return self.distances(np.eye(self.dimension)).losses(matrix)

    def loss_of_target(self) -> float:
        """What the target has beyond the floor, if it is a unitary."""
        assert self.target is not None
        if self.target.ndim == 3:
            return loss_on(self.target, self.input_states, self._outputs)
        return self.span.excess(self.loss_of(self.target))

    @cached_property
    def known_outputs(self) -> np.ndarray:
        """Where the unitary that fits the pairs best takes `geometry.basis`.

        It is read off them. Unless that reaches the bound of their spectra, descents go on from
        there and from random starts, until three have ended alike. White noise moves none of this.
        """
        geometry, d = self.geometry, self.dimension
        if self.noise == 1:  # nothing is left of the outputs, so nothing may be read off them
            return geometry.basis
        distances = Distances(self.roots, self._outputs, 0.0, geometry.basis)
        with one_blas_thread(d):
            if isinstance(geometry, MixedGeometry):
                guess = geometry.outputs_of_basis(self._outputs)
            else:
                leading = square_roots(self._outputs)[:, :, 0]
                guess = outputs_of_basis(geometry, leading.reshape(len(self), -1, d))
            goal = self._spectral_floor() + 1e-13 * distances.tops.mean()
            if distances.loss(guess) <= goal:
                return guess
            others = random_starts(guess.shape, _STARTS if d <= _MOST_STARTED_DIMENSION else 0)
            return lowest_minimum(distances.loss_and_cotangent, chain([guess], others), goal)[0]

    @cached_property
    def span(self) -> LossSpan:
        distances = self.distances(self.geometry.basis)
        floor, rounding = distances.loss(self.known_outputs), 4e-15 * float(distances.tops.mean())
        contrast = float(distances.by_chance.mean()) - floor
        floor, contrast = (each if each > 25 * rounding else 0.0 for each in (floor, contrast))
        return LossSpan(floor, contrast, rounding)

    @property
    def floor(self) -> float:
        """The least loss that a unitary has on these pairs."""
        return self.span.floor

    def infidelity_of(self, unitary: np.ndarray) -> float:
        """Return how far a unitary is, on the inputs' span, from the nearest one at the floor."""
        basis = self.geometry.basis
        own, distances = unitary @ basis, self.distances(basis)
        nearest = descend(distances.loss_and_cotangent, own, self.span.goal(1e-9))
        if nearest.value > self.span.goal(1e-3):  # it has met a local minimum, or a plateau
            nearest = nearest._replace(isometry=self.known_outputs)
        return infidelity(own, nearest.isometry, self.geometry.cluster_dimensions)

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"output_qubits": self.output_qubits, "noise": self.noise}

    def _state_rows(self) -> list[tuple[str, str]]:
        white = f", then a share of {self.noise:g} depolarised" * bool(self.noise)
        return [("inputs", _purity(self.input_states)), ("outputs", _purity(self._outputs) + white)]

    def _held_states(self) -> tuple[np.ndarray, np.ndarray]:
        return self.input_states, self._outputs

    def _part(self, chosen: np.ndarray, noise: float) -> MixedSet:
        states = self.input_states[chosen], self._outputs[chosen]
        part = MixedSet(*states, self.dimension, self.precision, noise)
        self._pass_on(part, chosen)
        return part

    def _spectral_floor(self) -> float:
        """No unitary changes a spectrum, so none gets nearer than the sorted eigenvalues are."""
        size = self.input_states.shape[1]
        given, wanted = (
            np.linalg.eigvalsh(side) if side.ndim == 3 else np.eye(1, size, size - 1)
            for side in (self.input_states, self._outputs)
        )
        return float(np.mean(np.sum((given - wanted) ** 2, axis=1)) / 2)


def _purity(states: np.ndarray) -> str:
    return "pure" if states.ndim == 2 else f"mixed, of mean purity {purities(states).mean():.4g}"
