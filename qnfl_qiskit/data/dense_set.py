"""What the training sets that hold whole arrays share, whether their states are pure or mixed."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qnfl_qiskit.channels import as_channel_target
from qnfl_qiskit.data.densities import qiskit_states
from qnfl_qiskit.data.geometry.subspace import Geometry
from qnfl_qiskit.data.haar import are_products
from qnfl_qiskit.data.io.set_arrays import SetArrays, write_set
from qnfl_qiskit.data.states import EXACT
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.seeds import Seed

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class DenseSet(Summary):
    """`TrainingSet` describes the attributes."""

    dimension: int
    system_qubits: int
    output_qubits: int
    reference_qubits: int
    precision: float
    input_circuits: tuple[QuantumCircuit | None, ...]
    output_circuits: tuple[QuantumCircuit | None, ...]
    loss_floor = 0.0
    noise = 0.0
    target: np.ndarray | None = None
    target_circuit: QuantumCircuit | None = None

    @property
    @abstractmethod
    def geometry(self) -> Geometry:
        """The ranks, clusters and known subspace of the inputs."""

    @property
    @abstractmethod
    def contents(self) -> list[np.ndarray]:
        """All that tells the pairs from others."""

    @abstractmethod
    def states(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs and the outputs, each as vectors or as density matrices."""

    @abstractmethod
    def losses_of(self, matrix: np.ndarray) -> np.ndarray:
        """Return a d x d unitary's loss on each pair."""

    @abstractmethod
    def _state_rows(self) -> list[tuple[str, str]]:
        """Describe the states for `overview`."""

    def __len__(self) -> int:
        return len(self.input_circuits)

    @cached_property
    def inputs(self) -> tuple[Any, ...]:
        """The input states, as `Statevector`s or `DensityMatrix` objects."""
        return qiskit_states(self._held_states()[0])

    @cached_property
    def outputs(self) -> tuple[Any, ...]:
        """The output states, likewise."""
        return qiskit_states(self.states()[1])

    @cached_property
    def has_product_inputs(self) -> bool:
        """Whether no input has any entanglement, with the reference or within the system."""
        geometry = self.geometry
        return max(geometry.ranks) == 1 and are_products(geometry.supports.vectors, self.precision)

    @property
    def known_dimension(self) -> int:
        return self.geometry.known_dimension

    @property
    def fingerprint(self) -> str:
        return fingerprint(*self.contents)

    def held_out_for(self, seed: Seed, spare: Sequence[int] = ()) -> Self | None:
        """Commands hold no pairs out here, since a target's matrix gives the exact risk."""
        return None

    def with_target(self, target: Any) -> Self:
        """Return the same pairs with a target, against which results then report their risk."""
        data, qubits = copy.copy(self), (self.system_qubits, self.output_qubits)
        data.target, data.target_circuit = as_channel_target(target, qubits)
        return data

    def loss_of(self, matrix: np.ndarray) -> float:
        """Return a d x d unitary's mean loss. On pure states that is 1 minus the mean fidelity."""
        return float(self.losses_of(matrix).mean())

    def save(self, path: str | Path) -> None:
        """Write an `.npz` file with the pairs, their precision and circuits, but not the target."""
        numbers = (self.system_qubits, self.precision, self.loss_floor)
        circuits = self.input_circuits + self.output_circuits
        inputs, outputs = self._held_states()
        write_set(path, SetArrays(inputs, outputs, *numbers, circuits, self.noise or None))

    def as_dict(self) -> dict[str, Any]:
        names = "system_qubits", "reference_qubits", "precision"
        return {"samples": len(self)} | {name: getattr(self, name) for name in names}

    def overview(self) -> list[tuple[str, str]]:
        """Return the size, the kind of states and the precision as labelled lines of text."""
        system, outputs = self.system_qubits, self.output_qubits
        changed = f" ({outputs} in the outputs)" * (outputs != system)
        return [
            ("samples", f"{len(self):,}"),
            ("qubits", f"{system} system{changed}, {self.reference_qubits} reference"),
            *self._state_rows(),
            ("precision", "exact" if self.precision == EXACT else f"{self.precision:.0e}"),
        ]

    def _title(self) -> str:
        return "Training set"

    def _rows(self) -> Sequence[Sequence[str]]:
        target = self.target
        kind = "unknown" if target is None else "known" + ", a channel" * (target.ndim > 2)
        return [*self.overview(), ("target", kind)]

    def _held_states(self) -> tuple[np.ndarray, np.ndarray]:
        """`states` before `noise`."""
        return self.states()

    def _pass_on(self, part: DenseSet, chosen: Sequence[int] | np.ndarray) -> None:
        """Give a set that is made from these pairs their circuits and the target."""
        part.input_circuits = tuple(self.input_circuits[index] for index in chosen)
        part.output_circuits = tuple(self.output_circuits[index] for index in chosen)
        part.target, part.target_circuit = self.target, self.target_circuit
