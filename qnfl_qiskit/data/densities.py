"""Users' states where any may be mixed, and what is done with such states.

An array of states holds vectors `[sample, level]` or density matrices `[sample, level, level]`.
The system is the low part of a level's index, and the reference the high part.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from qnfl_qiskit.data.states import GivenStates, are_density_matrices, as_state_rows, read_states
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS, require_memory
from qnfl_qiskit.support.linalg import adjoint
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.unitaries import ARITHMETIC_ERROR, as_complex_array, qubits_of

MAX_MIXED_QUBITS = MAX_SYSTEM_QUBITS

_ROUNDING_ERROR = 1e-2
_FEW_VALUES = 8


def read_any_states(states: Any, name: str, count: int | None = None) -> GivenStates:
    """Check vectors, circuits or density matrices. If any is a matrix, all become matrices."""
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import DensityMatrix, Statevector

    if isinstance(states, DensityMatrix):
        states = [states]
    is_list = isinstance(states, Iterable) and getattr(states, "dtype", object) == np.dtype(object)
    if is_list and not isinstance(states, Statevector | QuantumCircuit | str | bytes):
        states = _same_kind(list(states), name)
    if not isinstance(states, np.ndarray) or states.dtype.kind not in "iufc":
        return read_states(states, name, count)
    if states.ndim == 2 and are_density_matrices(states):
        states = states[None]
    if states.ndim == 3 and states.shape[2] != 1:
        return _density_matrices(as_complex_array(states, name), name)
    return read_states(states, name, count)


def as_vectors_if_pure(given: GivenStates) -> GivenStates:
    """Turn density matrices into vectors, if all are pure as far as their precision tells."""
    slack = (2 + given.rows.shape[1] ** 1.5 / 2) * max(given.precision or 0, ARITHMETIC_ERROR)
    if given.rows.ndim == 2 or purities(given.rows).min() < 1 - min(slack, 2 * _ROUNDING_ERROR):
        return given
    vectors = np.linalg.eigh(given.rows).eigenvectors[:, :, -1]
    return given._replace(rows=np.ascontiguousarray(vectors))


def as_matrices(states: np.ndarray) -> np.ndarray:
    return states if states.ndim == 3 else states[:, :, None] * states[:, None, :].conj()


def qiskit_states(states: np.ndarray) -> tuple[Any, ...]:
    from qiskit.quantum_info import DensityMatrix, Statevector

    return tuple(map(Statevector if states.ndim == 2 else DensityMatrix, states.copy()))


def purities(states: np.ndarray) -> np.ndarray:
    if states.ndim == 2:
        return np.ones(len(states))
    rows = states.reshape(len(states), -1)
    return np.vecdot(rows, rows).real


def square_roots(states: np.ndarray, noise: float = ARITHMETIC_ERROR) -> np.ndarray:
    """Return the fewest orthogonal columns A with rho = A A^H, which are a purification.

    States of lower rank than the others end in columns of zeros.
    """
    if states.ndim == 2:
        return states[:, :, None]
    with one_blas_thread(states.shape[1]):
        weights, vectors = np.linalg.eigh(states)
    weights = np.where(weights > np.minimum(noise, weights[:, -1:] / 2), weights, 0)
    roots = vectors * np.sqrt(weights / weights.sum(axis=1, keepdims=True))[:, None]
    return roots[:, :, ::-1][:, :, : np.count_nonzero(weights, axis=1).max()]


def blocks(states: np.ndarray, d: int) -> np.ndarray:
    """Return the operators <r|rho|r'> on a system of dimension d, as `[sample, r, r', d, d]`."""
    references = states.shape[1] // d
    return as_matrices(states).reshape(-1, references, d, references, d).swapaxes(2, 3)


def reference_states(states: np.ndarray, d: int) -> np.ndarray:
    """Trace the system out."""
    if states.ndim == 3:
        return np.trace(blocks(states, d), axis1=3, axis2=4)
    matrices = states.reshape(len(states), -1, d)
    return matrices @ adjoint(matrices)


def depolarised(states: np.ndarray, d: int, noise: float) -> np.ndarray:
    """Replace the system by the maximally mixed state, with the probability `noise`."""
    if not noise:
        return states
    size = len(states) * states.shape[1] ** 2
    require_memory(48 * size, "The noisy outputs", "Use fewer or smaller states.")
    white = np.kron(reference_states(states, d), np.eye(d) / d)
    return (1 - noise) * as_matrices(states) + noise * white


def _same_kind(states: list[Any], name: str) -> Any:
    """Stack a list as density matrices if it holds any. Vectors are left as they came."""
    if not any(map(_is_matrix, states)):
        is_table = all(isinstance(row, list | tuple) and len(row) == len(states) for row in states)
        if is_table and are_density_matrices(table := as_complex_array(states, name)):
            return table
        return states
    matrices = []
    for j, state in enumerate(states):
        if _is_matrix(state):
            matrices.append(as_complex_array(state, f"{name}[{j}]"))
        else:
            matrices.append(as_matrices(as_state_rows([state], f"{name}[{j}]"))[0])
        if matrices[j].shape != matrices[0].shape:
            raise InputError(f"{name}[{j}] and {name}[0] differ in size. Give all the same qubits.")
    return np.array(matrices)


def _is_matrix(state: Any) -> bool:
    from qiskit.quantum_info import DensityMatrix

    if isinstance(state, list | tuple):
        return len(state) > 0 and isinstance(state[0], list | tuple | np.ndarray)
    is_table = isinstance(state, np.ndarray) and state.ndim == 2 and 1 not in state.shape
    return is_table or isinstance(state, DensityMatrix)


def _density_matrices(matrices: np.ndarray, name: str) -> GivenStates:
    if not len(matrices) or matrices.shape[1] != matrices.shape[2]:
        raise InputError(
            f"{name} must hold a vector or a square density matrix for each state, along its "
            f"first axis, but has shape {matrices.shape}."
        )
    levels = matrices.shape[1]
    if (
        qubits := qubits_of(levels, f"Each state of {name} has {levels:,} levels")
    ) > MAX_MIXED_QUBITS:
        raise InputError(
            f"{name} has {qubits} qubits, and the limit for a density matrix is {MAX_MIXED_QUBITS}."
        )
    require_memory(3 * matrices.nbytes, f"Checking {name}", "Use fewer pairs.")
    given = GivenStates(name, matrices, np.ones(len(matrices)), (None,) * len(matrices))
    faults = {
        "its trace differs from 1 by": np.abs(np.trace(matrices, axis1=1, axis2=2) - 1),
        "it differs from its adjoint by": np.abs(matrices - adjoint(matrices)).max(axis=(1, 2)),
    }
    if np.max(list(faults.values())) <= ARITHMETIC_ERROR and _is_positive(matrices):
        return given._replace(precision=_decimal_step(matrices))
    weights, vectors = np.linalg.eigh(matrices / 2 + adjoint(matrices) / 2)
    faults["an eigenvalue lies below 0 by"] = -weights[:, 0]
    for fault, errors in faults.items():
        if not errors.max() <= _ROUNDING_ERROR:
            raise InputError(
                f"{name}[{errors.argmax()}] is no density matrix: {fault} {errors.max():.3g}. "
                "Give Hermitian, positive matrices of trace 1."
            )
    error = float(np.max(list(faults.values())))
    notify(f"{name} holds density matrices only to {error:.0e}, so they were made exact.")
    # Rounding lifts as many zero eigenvalues above 0 as below it, and those stay.
    floor = 2 * float(-weights.clip(max=0).sum(axis=1).mean())
    weights = weights.clip(0) / weights.clip(0).sum(axis=1, keepdims=True)
    mended = (vectors * weights[:, None, :]) @ adjoint(vectors)
    return given._replace(rows=mended, precision=_decimal_step(matrices) or error, loss_floor=floor)


def _is_positive(matrices: np.ndarray) -> bool:
    try:  # many times quicker than finding the eigenvalues
        np.linalg.cholesky(matrices + ARITHMETIC_ERROR * np.eye(matrices.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _decimal_step(matrices: np.ndarray) -> float | None:
    """Return the step to which entries were rounded. A few short values are taken as exact."""
    parts = np.unique(np.abs([matrices[:4, :8].real, matrices[:4, :8].imag]))
    for digits in range(3, 12) if len(parts) >= _FEW_VALUES else ():
        if np.abs(parts - parts.round(digits)).max() <= 1e-15:
            return 10.0**-digits
    return None
