"""Pairs of input and output states on a system and its reference."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from qnfl_qiskit.channels import applied_to, as_channel_target, loss_on, target_qubits
from qnfl_qiskit.data.chain.chain_set import ChainSet
from qnfl_qiskit.data.dense_set import DenseSet
from qnfl_qiskit.data.geometry.outputs import outputs_of_basis
from qnfl_qiskit.data.geometry.subspace import Geometry, find_geometry
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.data.io.set_arrays import SetArrays, parse_set
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.data.precision import hidden_precision
from qnfl_qiskit.data.sides import checked_precision, read_inputs, read_outputs, stated_precision
from qnfl_qiskit.data.states import EXACT, chosen_samples, mention_normalising
from qnfl_qiskit.support.errors import (
    InputError,
    check_count,
    check_nonnegative,
    check_share,
    notify,
)
from qnfl_qiskit.support.limits import is_wide
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.unitaries import is_wide_circuit

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# Far above what rounding leaves, and far below what a wrong qubit order does.
_OTHER_TARGET_LOSS = 0.05


class TrainingSet(DenseSet):
    """Pairs of states from which a unitary on the system qubits is learned.

    The system is qubits 0 to `system_qubits` - 1, and all further qubits are the reference, on
    which the unitary does not act. A training set does not change once it is made.

    Past 12 system qubits it is a `ChainSet`, whose states are circuits or tensors on a line. If
    any state is mixed, or the outputs have other qubits than the inputs, it is a `MixedSet`.

    Args:
        inputs: States, each a vector, a `Statevector`, a circuit or a density matrix; or an array
            with one along its first axis. Rounding is mended, with a notice.
        outputs: What the unknown unitary makes of each input. Their phases do not matter.
        system_qubits: How many qubits the unitary acts on.
        precision: The error of the inputs' amplitudes, such as 1e-4 for four decimals. Smaller
            amplitudes and overlaps count as noise. By default it is read from the digits.

    Attributes:
        input_matrices, output_matrices: Arrays `[sample, system index, reference index]`.
        input_circuits, output_circuits: For each sample, the circuit it came as, or None.
        loss_floor: The loss that rounding alone may leave; 0 for exact data.
        target, target_circuit: The unitary, if it is known. It serves reports, never training.
    """

    floor = 0.0
    has_phases = True
    """Whether each pair has an overlap with a phase, as dense vectors on both sides give it."""

    def __new__(
        cls,
        inputs: Any = None,
        outputs: Any = None,
        system_qubits: int | None = None,
        precision: float | None = None,
    ) -> Any:
        if inputs is None and outputs is None and system_qubits is None:  # as copies are made
            return super().__new__(cls)
        if is_wide(qubits := check_count("system_qubits", system_qubits)):
            return ChainSet.from_states(inputs, outputs, qubits)
        d = 2**qubits
        given = read_inputs(inputs, d)
        wanted = read_outputs(outputs, given, d)
        precision = checked_precision(precision) or stated_precision(given)
        mention_normalising(given, wanted)
        if given.rows.ndim == 3 or wanted.rows.shape != given.rows.shape:
            data: Any = MixedSet(given.normalised(), wanted.normalised(), d, precision or EXACT)
        else:
            data = super().__new__(cls)
            precision = precision or hidden_precision(given, wanted, d)
            data._hold(given.normalised(), wanted.normalised(), d, precision)
            data.loss_floor = max(data.loss_floor, data._floor(stated_precision(wanted) or EXACT))
        data.input_circuits, data.output_circuits = given.circuits, wanted.circuits
        return data

    @classmethod
    def from_target(cls, target: Any, inputs: Any, precision: float | None = None) -> TrainingSet:
        """Make the outputs by applying `target`: a matrix, `Operator`, circuit or channel."""
        if is_wide_circuit(target):
            return cast(TrainingSet, ChainSet.from_target(target, inputs))
        matrix, circuit = as_channel_target(target)
        given = read_inputs(inputs, matrix.shape[-1])
        precision = checked_precision(precision) or stated_precision(given) or EXACT
        mention_normalising(given)
        data = cls.from_checked(matrix, circuit, given.normalised(), precision)
        data.input_circuits = given.circuits
        return data

    @classmethod
    def from_checked(
        cls,
        target: np.ndarray,
        target_circuit: QuantumCircuit | None,
        inputs: np.ndarray,
        precision: float = EXACT,
    ) -> TrainingSet:
        """Like `from_target`, but take over arrays that are known to be valid."""
        data, d = cls.__new__(cls), target.shape[-1]
        if inputs.ndim == 2 and target.ndim == 2:
            outputs = np.ascontiguousarray((target @ inputs.reshape(-1, d).T).T)
            data._hold(inputs, outputs, d, precision)
        else:
            outputs = applied_to(target.reshape(-1, *target.shape[-2:]), inputs)
            data = MixedSet(inputs, outputs, d, precision)
        data.target, data.target_circuit = target, target_circuit
        return data

    def _hold(self, inputs: np.ndarray, outputs: np.ndarray, d: int, precision: float) -> None:
        self.input_matrices = inputs.reshape(len(inputs), -1, d).mT
        self.output_matrices = outputs.reshape(len(inputs), -1, d).mT
        self.input_matrices.flags.writeable = self.output_matrices.flags.writeable = False
        self.dimension = d
        self.system_qubits = self.output_qubits = d.bit_length() - 1
        self.reference_qubits = self.input_matrices.shape[2].bit_length() - 1
        self.precision = precision
        self.loss_floor = self._floor(precision)
        self.input_circuits = self.output_circuits = (None,) * len(inputs)

    def _floor(self, precision: float) -> float:
        return precision**2 * self.input_matrices[0].size if precision > EXACT else 0.0

    def __getitem__(self, which: Any) -> TrainingSet:
        """Return some of the pairs, chosen by a slice, a number, a list of numbers or a mask."""
        chosen = chosen_samples(len(self), which)
        part = type(self).__new__(type(self))
        states = self.input_matrices.mT[chosen], self.output_matrices.mT[chosen]
        part._hold(*states, self.dimension, self.precision)
        self._pass_on(part, chosen)
        part.loss_floor = self.loss_floor
        return part

    @cached_property
    def geometry(self) -> Geometry:
        with one_blas_thread(self.dimension):
            return find_geometry(self.input_matrices.mT, self.precision)

    @property
    def contents(self) -> list[np.ndarray]:
        return [self.input_matrices, self.output_matrices]

    @property
    def known_outputs(self) -> np.ndarray:
        """Orthonormal outputs of the columns of `geometry.basis`, from the pairs alone.

        Each cluster's outputs are fixed only up to a common phase, which means nothing.
        """
        return outputs_of_basis(self.geometry, self.output_matrices.mT)

    @property
    def input_states(self) -> np.ndarray:
        return self.input_matrices.mT.reshape(len(self), -1)

    def states(self) -> tuple[np.ndarray, np.ndarray]:
        return self.input_states, self.output_matrices.mT.reshape(len(self), -1)

    def with_noise(self, noise: float) -> TrainingSet:
        """Return the same pairs with the outputs' system depolarised, and the same target."""
        if not check_share("noise", noise):
            return self
        data = MixedSet(*self.states(), self.dimension, self.precision, float(noise))
        self._pass_on(data, range(len(self)))
        return cast(TrainingSet, data)

    def loss_of_target(self) -> float:
        assert self.target is not None
        is_channel = self.target.ndim == 3
        return loss_on(self.target, *self.states()) if is_channel else self.loss_of(self.target)

    def losses_of(self, matrix: np.ndarray) -> np.ndarray:
        made = self.input_matrices.mT.reshape(-1, self.dimension) @ matrix.T
        wanted = self.output_matrices.mT.reshape(len(self), -1)
        return np.maximum(0.0, 1 - np.abs(np.vecdot(wanted, made.reshape(wanted.shape))) ** 2)

    @staticmethod
    def load(path: str | Path) -> TrainingSet:
        """Read an `.npz` file with `inputs`, `outputs` (a state a row) and `system_qubits`."""
        return read_training_set(path)

    def _state_rows(self) -> list[tuple[str, str]]:
        ranks = self.geometry.ranks
        low, high, mean = min(ranks), max(ranks), sum(ranks) / len(ranks)
        return [("Schmidt rank", str(low) if low == high else f"{low} to {high}, mean {mean:.4g}")]


# They share the interface, and none of the arrays.
TrainingSet.register(ChainSet)
TrainingSet.register(MixedSet)


def target_of(data: TrainingSet) -> tuple[Any, QuantumCircuit | None] | None:
    """Return a known target as `as_target` does."""
    is_known = data.target is not None or data.target_circuit is not None
    return (data.target, data.target_circuit) if is_known else None


def mention_other_target(data: TrainingSet, name: str, file: str) -> None:
    if (loss := data.loss_of_target()) > _OTHER_TARGET_LOSS:
        notify(
            f"{name} does not make the outputs in {file}: its loss on them is {loss:.2g}. "
            "Check that they belong together, and the qubit order."
        )


def read_training_set(path: str | Path, target: Any = None) -> TrainingSet:
    """Read an `.npz` training set. With a target, `inputs` is all that it needs to hold."""
    arrays = read_arrays(path)
    try:
        data = _from_arrays(parse_set(arrays, target is not None), target)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if target is not None and "outputs" in arrays:
        mention_other_target(data, "The target", str(path))
    return data


def _from_arrays(arrays: SetArrays, target: Any) -> TrainingSet:
    inputs, outputs, qubits, precision, loss_floor, circuits, noise = arrays
    if outputs is None:
        data = TrainingSet.from_target(target, inputs, precision)
        if qubits not in (None, data.system_qubits):
            raise InputError(
                f"system_qubits is {qubits}, but the target acts on {data.system_qubits}. "
                "Check that they belong together."
            )
        return data.with_noise(noise or 0)
    data = TrainingSet(
        inputs, outputs, target_qubits(target) if qubits is None else qubits, precision
    )
    if loss_floor is not None:
        data.loss_floor = check_nonnegative("loss_floor", loss_floor)
    if circuits:
        data.input_circuits, data.output_circuits = circuits[: len(data)], circuits[len(data) :]
    return (data if target is None else data.with_target(target)).with_noise(noise or 0)


def check_training_set(name: str, data: Any) -> TrainingSet:
    if not isinstance(data, TrainingSet):
        raise InputError(
            f"{name} must be a TrainingSet, not {type(data).__name__}. Make one with TrainingSet, "
            "TrainingSet.from_target, TrainingSet.load or random_training_set."
        )
    return data
