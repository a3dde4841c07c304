"""Pairs of an input, pure or mixed, and the pure output that is wanted for it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector

from qnfl_qiskit.data.precision import printed_precision
from qnfl_qiskit.data.states import mention_normalising, read_states
from qnfl_qiskit.dqnn.layers import Chain, Moments
from qnfl_qiskit.dqnn.widths import MAX_WIDTH
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.linalg import adjoint
from qnfl_qiskit.unitaries import as_complex_array, qubits_of

_CHUNK_NUMBERS = 2**18
_ARITHMETIC_ERROR = 1e-12
_ROUNDING_ERROR = 1e-2


class Pairs(NamedTuple):
    """Checked pairs. `inputs` holds vectors or density matrices, and `outputs` holds vectors."""

    inputs: np.ndarray
    outputs: np.ndarray

    @property
    def size(self) -> int:
        return len(self.outputs)

    @property
    def qubits(self) -> tuple[int, int]:
        """Those of an input and of an output."""
        return self.inputs.shape[1].bit_length() - 1, self.outputs.shape[1].bit_length() - 1

    def moments(self) -> Moments:
        """Average the pairs once. The result has at most 4^qubits rows, however many they are."""
        sizes = [4**qubits for qubits in self.qubits]
        if self.size <= min(sizes):
            return Moments(operator_rows(self.inputs), operator_rows(self.outputs) / self.size)
        require_memory(48 * sizes[0] * sizes[1], "Averaging the pairs", "Use fewer pairs.")
        mean = np.zeros(sizes, complex)
        for inputs, outputs in self._chunks():
            mean += adjoint(inputs) @ outputs
        mean /= self.size
        if sizes[0] <= sizes[1]:
            return Moments(np.eye(sizes[0], dtype=complex), mean)
        return Moments(adjoint(mean), np.eye(sizes[1], dtype=complex))

    def fidelities(self, chain: Chain) -> np.ndarray:
        parts = [np.vecdot(outputs, chain.forward(inputs)) for inputs, outputs in self._chunks()]
        return np.concatenate(parts).real

    def _chunks(self) -> Iterator[Moments]:
        step = _CHUNK_NUMBERS // 4 ** max(self.qubits)
        for start in range(0, self.size, step):
            yield Moments(*(operator_rows(states[start : start + step]) for states in self))


def as_pairs(inputs: Any, outputs: Any, widths: Sequence[int] | None = None) -> Pairs:
    return read_pairs(inputs, outputs, widths)[0]


def read_pairs(
    inputs: Any, outputs: Any, widths: Sequence[int] | None, prefix: str = ""
) -> tuple[Pairs, float]:
    """Check users' pairs; also return the loss that their rounding may leave at best.

    Messages start with `prefix`.
    """
    first, last = (None, None) if widths is None else (widths[0], widths[-1])
    inputs, input_floor = _read(inputs, f"{prefix}inputs", first)
    outputs, output_floor = _read(outputs, f"{prefix}outputs", last, len(inputs))
    if len(inputs) != len(outputs):
        raise InputError(
            f"{prefix}inputs has {len(inputs):,} states and outputs has {len(outputs):,}. "
            "Give one output for each input."
        )
    return Pairs(inputs, _pure(outputs, f"{prefix}outputs")), input_floor + output_floor


def as_states(states: Any, name: str, qubits: int | None = None) -> np.ndarray:
    """Return a vector for each state or, if any is a density matrix, a matrix for each."""
    return _read(states, name, qubits)[0]


def operator_rows(states: np.ndarray) -> np.ndarray:
    """Return each state's density matrix as one row."""
    matrices = states if states.ndim == 3 else states[:, :, None] * states[:, None, :].conj()
    return matrices.reshape(len(states), -1)


def square_root(state: np.ndarray) -> np.ndarray:
    """Return the fewest orthogonal columns A with rho = A A^H: a purification's amplitudes."""
    if state.ndim == 1:
        return state[:, None]
    weights, vectors = np.linalg.eigh(state)
    kept = np.flatnonzero(weights > _ARITHMETIC_ERROR)[::-1]
    return vectors[:, kept] * np.sqrt(weights[kept] / weights[kept].sum())


def best_constant(outputs: np.ndarray, weights: np.ndarray | float = 1) -> tuple[float, np.ndarray]:
    """Return the highest cost that one fixed output has on these outputs, and that state."""
    costs, states = np.linalg.eigh((outputs.T * weights) @ outputs.conj() / len(outputs))
    return float(costs[-1]), states[:, -1]


def _read(
    states: Any, name: str, qubits: int | None, count: int | None = None
) -> tuple[np.ndarray, float]:
    if isinstance(states, DensityMatrix):
        states = [states]
    if not isinstance(states, np.ndarray | Statevector | QuantumCircuit | str | bytes):
        states = _same_kind(list(states), name) if isinstance(states, Iterable) else states
    if isinstance(states, np.ndarray) and states.ndim == 3 and states.shape[2] != 1:
        _check_qubits(states.shape[1], name, qubits)
        return _density_matrices(as_complex_array(states, name), name)
    given = read_states(states, name, count)
    levels = given.rows.shape[1]
    _check_qubits(levels, name, qubits)
    mention_normalising(given)
    return given.normalised(), levels * (printed_precision(given) or 0) ** 2 / 2


def _same_kind(states: list[Any], name: str) -> Any:
    """Stack a list as density matrices if it holds any; vectors are left for the common reader."""
    if not any(map(_is_matrix, states)):
        return states
    matrices = []
    for j, state in enumerate(states):
        if _is_matrix(state):
            matrices.append(as_complex_array(state, f"{name}[{j}]"))
        else:
            (vector,) = as_states([state], f"{name}[{j}]")
            matrices.append(np.outer(vector, vector.conj()))
        if matrices[j].shape != matrices[0].shape:
            raise InputError(f"{name}[{j}] and {name}[0] differ in size. Give all the same qubits.")
    return np.array(matrices)


def _is_matrix(state: Any) -> bool:
    if isinstance(state, list | tuple):
        return len(state) > 0 and isinstance(state[0], list | tuple | np.ndarray)
    is_table = isinstance(state, np.ndarray) and state.ndim == 2 and 1 not in state.shape
    return is_table or isinstance(state, DensityMatrix)


def _check_qubits(levels: int, name: str, wanted: int | None) -> None:
    qubits = qubits_of(levels, f"Each state of {name} has {levels:,} levels")
    if qubits > MAX_WIDTH:
        raise InputError(f"{name} has {qubits} qubits, and the limit for a layer is {MAX_WIDTH}.")
    if wanted is not None and qubits != wanted:
        raise InputError(
            f"{name} has {counted(qubits, 'qubit')}, and needs {wanted} here. "
            "Change the widths or the states."
        )


def _density_matrices(matrices: np.ndarray, name: str) -> tuple[np.ndarray, float]:
    if not len(matrices) or matrices.shape[1] != matrices.shape[2]:
        raise InputError(
            f"{name} must hold a vector or a square density matrix for each state, "
            f"but has shape {matrices.shape}."
        )
    require_memory(3 * matrices.nbytes, f"Checking {name}", "Use fewer pairs.")
    faults = {
        "its trace differs from 1 by": np.abs(np.trace(matrices, axis1=1, axis2=2) - 1),
        "it differs from its adjoint by": np.abs(matrices - adjoint(matrices)).max(axis=(1, 2)),
    }
    if np.max(list(faults.values())) <= _ARITHMETIC_ERROR and _is_positive(matrices):
        return matrices.copy(), 0
    weights, vectors = np.linalg.eigh(matrices / 2 + adjoint(matrices) / 2)
    faults["an eigenvalue lies below 0 by"] = -weights[:, 0]
    for fault, errors in faults.items():
        if not errors.max() <= _ROUNDING_ERROR:
            raise InputError(
                f"{name}[{errors.argmax()}] is no density matrix: {fault} {errors.max():.3g}. "
                "Give Hermitian, positive matrices of trace 1."
            )
    error = np.max(list(faults.values()))
    notify(f"{name} holds density matrices only to {error:.0e}, so they were made exact.")
    # Rounding lifts as many zero eigenvalues above 0 as below it, and those stay.
    floor = 2 * float(-weights.clip(max=0).sum(axis=1).mean())
    weights = weights.clip(0) / weights.clip(0).sum(axis=1, keepdims=True)
    return (vectors * weights[:, None, :]) @ adjoint(vectors), floor


def _is_positive(matrices: np.ndarray) -> bool:
    try:  # many times quicker than finding the eigenvalues
        np.linalg.cholesky(matrices + _ARITHMETIC_ERROR * np.eye(matrices.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _pure(states: np.ndarray, name: str) -> np.ndarray:
    if states.ndim == 2:
        return states
    weights, vectors = np.linalg.eigh(states)
    if weights[:, -1].min() < 1 - _ROUNDING_ERROR / 10:
        raise InputError(
            f"{name}[{weights[:, -1].argmin()}] is mixed, and the cost is defined for pure outputs "
            "only. Give state vectors."
        )
    return np.ascontiguousarray(vectors[:, :, -1])
