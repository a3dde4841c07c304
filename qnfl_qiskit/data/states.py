"""Users' states, given as vectors, `Statevector`s or circuits, as rows of amplitudes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS, require_memory
from qnfl_qiskit.support.unitaries import (
    as_complex_array,
    as_unitary,
    qubits_of,
    require_bound,
    without_readout,
)

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

__all__ = ["GivenStates", "as_state_rows", "as_unitary", "read_states"]

MAX_STATE_QUBITS = 2 * MAX_SYSTEM_QUBITS
# A norm within this of 1 is exact; arithmetic alone leaves less.
EXACT = 1e-13

_NORM_TOLERANCE = 1e-2
_SILENT_NORM_ERROR = 1e-10


class GivenStates(NamedTuple):
    """States as they came, before normalising, since their digits tell their precision."""

    name: str
    rows: np.ndarray
    norms: np.ndarray
    circuits: tuple[QuantumCircuit | None, ...]

    @property
    def norm_error(self) -> float:
        return float(np.abs(self.norms - 1).max())

    def normalised(self) -> np.ndarray:
        """Return new rows of norm 1. Exact states keep every bit, so saving changes nothing."""
        return self.rows / np.where(np.abs(self.norms - 1) > EXACT, self.norms, 1)[:, None]


def as_state_rows(states: Any, name: str) -> np.ndarray:
    """Return one normalised state a row; `name` is what messages call them."""
    given = read_states(states, name)
    mention_normalising(given)
    return given.normalised()


def read_states(states: Any, name: str) -> GivenStates:
    """Check a list or array of states, or a single state."""
    circuits: tuple[QuantumCircuit | None, ...] = ()
    if not isinstance(states, np.ndarray) or states.dtype == object:
        states, circuits = _amplitudes(states, name)
    rows = as_complex_array(states, name)
    if rows.size == 0:
        raise InputError(f"{name} is empty. Give at least one state.")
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


def mention_normalising(*groups: GivenStates) -> None:
    rounded = [given for given in groups if given.norm_error > _SILENT_NORM_ERROR]
    if rounded:
        names = " and ".join(given.name for given in rounded)
        error = max(given.norm_error for given in rounded)
        notify(f"The norms of {names} differ from 1 by up to {error:.0e}, so they were normalised.")


def _check_rows(rows: np.ndarray, norms: np.ndarray, name: str) -> None:
    size, worst = rows.shape[1], int(np.abs(norms - 1).argmax())
    if abs(norms[worst] - 1) > _NORM_TOLERANCE:
        with np.errstate(over="ignore"):
            in_columns = np.abs(np.linalg.norm(rows, axis=0) - 1).max() <= _NORM_TOLERANCE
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
    from qiskit.quantum_info import Statevector

    if isinstance(states, QuantumCircuit | Statevector):
        states = [states]
    if isinstance(states, str | bytes) or not isinstance(states, Iterable):
        raise InputError(
            f"{name} must be a list of vectors, Statevectors or circuits, "
            f"not {type(states).__name__}."
        )
    states = list(states)
    if all(np.isscalar(state) for state in states):
        return states, ()
    circuits = tuple(
        _bare_circuit(state, name) if isinstance(state, QuantumCircuit) else None
        for state in states
    )
    vectors = [
        as_complex_array(state, f"{name}[{j}]") if circuit is None else None
        for j, (state, circuit) in enumerate(zip(states, circuits, strict=True))
    ]
    sizes = [
        2**state.num_qubits if vector is None else vector.size
        for state, vector in zip(states, vectors, strict=True)
    ]
    for j, size in enumerate(sizes):
        if size != sizes[0]:
            raise InputError(
                f"{name}[{j}] has {size:,} amplitudes and {name}[0] has {sizes[0]:,}. All states "
                "need the same qubits: add reference qubits in |0> to the smaller ones."
            )
    require_memory(3 * 16 * sum(sizes), name, "Use fewer or smaller states.")
    return [
        vector if circuit is None else _simulated(circuit, f"{name}[{j}]")
        for j, (vector, circuit) in enumerate(zip(vectors, circuits, strict=True))
    ], circuits


def _bare_circuit(circuit: QuantumCircuit, name: str) -> QuantumCircuit:
    name = f"a circuit in {name}"
    _check_qubits(circuit.num_qubits, name)
    require_bound(circuit, name)
    bare = without_readout(circuit, name)
    # A reset does nothing to a fresh qubit, and on any other its result is random.
    prepared, used = bare.copy_empty_like(), set()
    for step in bare.data:
        if step.name in ("reset", "initialize") and not used.isdisjoint(step.qubits):
            raise InputError(
                f"{name} resets a qubit that it has used, so it prepares no single pure state. "
                "Remove the reset, or give the state as a vector."
            )
        if step.name == "initialize":
            prepared.append(step.operation.definition.data[-1].operation, step.qubits)
        elif step.name != "reset":
            prepared._append(step)
        if step.name != "reset":
            used.update(step.qubits)
    return prepared


def _simulated(circuit: QuantumCircuit, name: str) -> np.ndarray:
    from qiskit import QiskitError
    from qiskit.quantum_info import Statevector

    try:
        return Statevector(circuit).data
    except QiskitError as error:
        raise InputError(f"{name} cannot be simulated ({error}). Use gates only.") from None
