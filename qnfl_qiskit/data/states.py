"""Users' states, given as vectors, `Statevector`s or circuits, as rows of amplitudes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS, require_memory
from qnfl_qiskit.unitaries import as_complex_array, bare_gates, qubits_of, require_bound

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_STATE_QUBITS = 2 * MAX_SYSTEM_QUBITS
# A norm within this of 1 is exact; arithmetic alone leaves less.
EXACT = 1e-13

NORM_TOLERANCE = 1e-2
_SILENT_NORM_ERROR = 1e-10


class GivenStates(NamedTuple):
    """States as they came, before normalising, since their digits tell their precision.

    Those that came as density matrices are mended already, and bring their `precision` and the
    infidelity `loss_floor` that it may leave. `rows` holds the matrices.
    """

    name: str
    rows: np.ndarray
    norms: np.ndarray
    circuits: tuple[QuantumCircuit | None, ...]
    precision: float | None = None
    loss_floor: float = 0.0

    @property
    def norm_error(self) -> float:
        return float(np.abs(self.norms - 1).max())

    def normalised(self) -> np.ndarray:
        """Return new rows of norm 1. Exact states keep every bit, so saving changes nothing."""
        return (self.rows.T / np.where(np.abs(self.norms - 1) > EXACT, self.norms, 1)).T


def as_state_rows(states: Any, name: str) -> np.ndarray:
    """Return one normalised state a row; `name` is what messages call them."""
    given = read_states(states, name)
    mention_normalising(given)
    return given.normalised()


def read_states(states: Any, name: str, count: int | None = None) -> GivenStates:
    """Check a list or array of states, or a single state; `count` is how many are expected."""
    circuits: tuple[QuantumCircuit | None, ...] = ()
    if not isinstance(states, np.ndarray) or states.dtype == object:
        states, circuits = _amplitudes(states, name)
    rows = as_complex_array(states, name)
    if rows.size == 0:
        raise InputError(f"{name} is empty. Give at least one state.")
    if rows.size == count:
        raise InputError(
            f"{name} holds one plain number for each input, such as a label or an expectation "
            "value. Give a state for each: its vector of amplitudes, or a circuit."
        )
    if are_density_matrices(rows):
        raise InputError(
            f"{name} holds density matrices, and pure states are needed here. Give state vectors: "
            "DensityMatrix.to_statevector() makes one of a pure state."
        )
    if rows.ndim == 3 and rows.shape[2] == 1:
        rows = rows[:, :, 0]
    if rows.ndim not in (1, 2):
        raise InputError(f"{name} must hold one state a row, but has shape {rows.shape}.")
    rows = np.ascontiguousarray(np.atleast_2d(rows))
    parts = rows.view(float)
    with np.errstate(over="ignore"):
        norms = np.sqrt(np.vecdot(parts, parts))
    _check_rows(rows, norms, name)
    return GivenStates(name, rows, norms, circuits or (None,) * len(rows))


def chosen_samples(count: int, which: Any) -> np.ndarray:
    """Return the places that a slice, a number, a list of numbers or a mask picks."""
    chosen = np.atleast_1d(np.arange(count)[which])
    if chosen.ndim != 1 or not len(chosen):
        raise InputError(f"{which!r} picks none of the {count:,} samples. Pick at least one.")
    return chosen


def mention_normalising(*groups: GivenStates) -> None:
    mention_norm_errors({given.name: given.norm_error for given in groups})


def mention_norm_errors(errors: dict[str, float]) -> None:
    if names := " and ".join(name for name in errors if errors[name] > _SILENT_NORM_ERROR):
        error = max(errors.values())
        notify(f"The norms of {names} differ from 1 by up to {error:.0e}, so they were normalised.")


def read_preparation(operation: Any) -> tuple[Any, np.ndarray | None]:
    """Return a gate that acts on zeros, without `Initialize`'s resets, and any listed amplitudes.

    Qiskit can synthesise those wrongly, so they are to be taken as they are listed.
    """
    from qiskit.circuit.library import Initialize, StatePreparation

    if isinstance(operation, Initialize):
        operation = operation.definition.data[-1].operation
    is_listed = (
        isinstance(operation, StatePreparation)
        and operation.name == "state_preparation"  # its inverse is of the same class
        and len(operation.params) == 2**operation.num_qubits
    )
    return operation, np.array(operation.params, complex) if is_listed else None


def are_density_matrices(array: np.ndarray) -> bool:
    """Rows of norm 1 hold more weight than a density matrix can, so the two are never confused."""
    if array.ndim < 2 or not 1 < array.shape[-1] == array.shape[-2]:
        return False
    first = array.reshape(-1, *array.shape[-2:])[0]
    return max(abs(first.trace() - 1), np.linalg.norm(first) - 1) <= NORM_TOLERANCE


def _check_rows(rows: np.ndarray, norms: np.ndarray, name: str) -> None:
    size, worst = rows.shape[1], int(np.abs(norms - 1).argmax())
    if abs(norms[worst] - 1) > NORM_TOLERANCE:
        with np.errstate(over="ignore"):
            in_columns = np.abs(np.linalg.norm(rows, axis=0) - 1).max() <= NORM_TOLERANCE
        remedy = (
            "Its columns have norm 1: transpose it, so that each row is a state."
            if in_columns
            else "Divide each state by its norm."
        )
        raise InputError(f"{name}[{worst}] has norm {norms[worst]:.4g}, not 1. {remedy}")
    _check_qubits(qubits_of(size, f"Each state of {name} has {size:,} amplitudes"), name)


def _check_qubits(qubits: int, name: str) -> None:
    if qubits > MAX_STATE_QUBITS:
        raise InputError(
            f"{name} has {qubits} qubits, and the limit for a state is {MAX_STATE_QUBITS}."
        )


def _amplitudes(states: Any, name: str) -> tuple[Any, tuple[QuantumCircuit | None, ...]]:
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import DensityMatrix, Statevector

    if isinstance(states, QuantumCircuit | Statevector | DensityMatrix):
        states = [states]
    if isinstance(states, str | bytes) or not isinstance(states, Iterable):
        raise InputError(
            f"{name} must be a list of vectors, Statevectors or circuits, "
            f"not {type(states).__name__}."
        )
    states = list(states)
    if all(np.isscalar(state) for state in states):
        return states, ()
    states = [
        _checked_circuit(state, name)
        if isinstance(state, QuantumCircuit)
        else as_complex_array(state, f"{name}[{j}]")
        for j, state in enumerate(states)
    ]
    if densities := [s for s in states if isinstance(s, np.ndarray) and are_density_matrices(s)]:
        return densities[0], ()
    sizes = [s.size if isinstance(s, np.ndarray) else 2**s.num_qubits for s in states]
    for j, size in enumerate(sizes):
        if size != sizes[0]:
            raise InputError(
                f"{name}[{j}] has {size:,} amplitudes and {name}[0] has {sizes[0]:,}. All states "
                "need the same qubits: add reference qubits in |0> to the smaller ones."
            )
    require_memory(3 * 16 * sum(sizes), name, "Use fewer or smaller states.")
    vectors, circuits = zip(
        *(
            (state, None) if isinstance(state, np.ndarray) else _simulated(state, f"{name}[{j}]")
            for j, state in enumerate(states)
        ),
        strict=True,
    )
    return vectors, circuits


def _checked_circuit(circuit: QuantumCircuit, name: str) -> QuantumCircuit:
    name = f"a circuit in {name}"
    circuit = bare_gates(circuit, name)
    _check_qubits(circuit.num_qubits, name)
    require_bound(circuit, name)
    return circuit


def _simulated(circuit: QuantumCircuit, name: str) -> tuple[np.ndarray, QuantumCircuit | None]:
    """Return the state, and the circuit unless it lists amplitudes."""
    from qiskit import QiskitError
    from qiskit.quantum_info import Statevector

    indices, amplitudes = np.zeros(1, int), np.ones(1, complex)
    gates, used = circuit.copy_empty_like(), set[object]()
    for step in circuit.data:
        operation, listed = read_preparation(step.operation)
        if listed is not None and used.isdisjoint(step.qubits):
            for qubit in step.qubits:
                indices = np.concatenate([indices, indices + (1 << circuit.find_bit(qubit).index)])
            amplitudes = np.kron(listed, amplitudes)
        else:
            gates.append(operation, step.qubits, copy=False)
        used.update(step.qubits)
    start = np.zeros(2**circuit.num_qubits, complex)
    start[indices] = amplitudes
    try:
        return Statevector(start).evolve(gates).data, gates if len(indices) == 1 else None
    except (QiskitError, ValueError) as error:
        raise InputError(f"{name} cannot be simulated ({error}). Use gates only.") from None
