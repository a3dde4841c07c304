"""Users' states on a line, given as circuits or tensors, and the array that stores them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qnfl_qiskit.data.chain.line_circuit import LineCircuit
from qnfl_qiskit.data.chain.mps import MAX_BOND, MatrixProductState, canonical
from qnfl_qiskit.data.states import NORM_TOLERANCE, mention_norm_errors
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS, require_memory
from qnfl_qiskit.unitaries import as_complex_array


def read_chain_states(
    states: Any, name: str, qubits: int
) -> tuple[tuple[MatrixProductState, ...], np.ndarray]:
    """Return the states, and the infidelity that truncation leaves in each."""
    from qiskit import QuantumCircuit

    if isinstance(states, QuantumCircuit | MatrixProductState):
        states = [states]
    if isinstance(states, str | bytes) or not np.iterable(states):
        raise _wrong_form(name, qubits, f"is a single {type(states).__name__}")
    read = [_state(state, f"{name}[{j}]", qubits) for j, state in enumerate(states)]
    if not read:
        raise InputError(f"{name} is empty. Give at least one state.")
    made, norms, errors = zip(*read, strict=True)
    mention_norm_errors({name: float(np.abs(np.array(norms) - 1).max())})
    return made, np.array(errors)


def as_array(states: Sequence[MatrixProductState]) -> np.ndarray:
    """Return `[sample, qubit, left bond, value, right bond]`, padded with zeros."""
    bond = max(state.bond_dimension for state in states)
    shape = len(states), states[0].num_qubits, bond, 2, bond
    require_memory(16 * math.prod(shape), "Saving these states", "Save fewer at a time.")
    array = np.zeros(shape, complex)
    for places, state in zip(array, states, strict=True):
        for place, tensor in zip(places, state.tensors, strict=True):
            place[: len(tensor), :, : tensor.shape[2]] = tensor
    return array


def _state(given: Any, name: str, qubits: int) -> tuple[MatrixProductState, float, float]:
    from qiskit import QuantumCircuit

    if isinstance(given, QuantumCircuit | MatrixProductState) and given.num_qubits != qubits:
        raise InputError(
            f"{name} has {given.num_qubits} qubits, and the system has {qubits}. Past "
            f"{MAX_SYSTEM_QUBITS} qubits a state is on the system alone, without a reference."
        )
    if isinstance(given, MatrixProductState):
        return given, 1.0, 0.0
    if isinstance(given, QuantumCircuit):
        zeros = MatrixProductState.product(np.tile([1, 0], (qubits, 1)))
        [(state, error)] = LineCircuit(given, name, is_state=True).apply([zeros])
        return state, 1.0, error
    with np.errstate(all="ignore"):
        tensors = _tensors(given, name, qubits)
        try:
            state, norm, _ = canonical(tensors)
        except np.linalg.LinAlgError:  # the norm has overflowed
            norm = np.inf
    if not abs(norm - 1) <= NORM_TOLERANCE:
        raise InputError(f"{name} has norm {norm:.4g}, not 1. Divide a tensor by that.")
    return state, norm, 0.0


def _tensors(given: Any, name: str, qubits: int) -> list[np.ndarray]:
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], list):
        given = tensors_from_aer(*given)
    if isinstance(given, str | bytes) or not hasattr(given, "__len__"):
        raise _wrong_form(name, qubits, f"is a {type(given).__name__}")
    if len(given) != qubits:
        raise _wrong_form(name, qubits, f"has {len(given):,} entries")
    tensors = [as_complex_array(tensor, f"{name}[{q}]") for q, tensor in enumerate(given)]
    tensors = [each.reshape(1, 2, 1) if each.shape == (2,) else each for each in tensors]
    for q, tensor in enumerate(tensors):
        left = tensors[q - 1].shape[2] if q else len(np.atleast_1d(tensor))
        if tensor.ndim != 3 or tensor.shape[:2] != (left, 2) or not tensor.size:
            raise _wrong_form(name, qubits, f"has the shape {tensor.shape} for qubit {q}")
    # Zeros that only pad the tensors to one shape are cut off.
    used = [tensors[0].any(axis=(1, 2))] + [tensor.any(axis=(0, 1)) for tensor in tensors]
    bonds = [int(np.flatnonzero(flags).max(initial=0)) + 1 for flags in used]
    if bonds[0] > 1 or bonds[-1] > 1:
        raise InputError(f"{name} has a bond at an end of the line. Both ends need dimension 1.")
    if max(bonds) > MAX_BOND:
        raise InputError(
            f"{name} has a bond dimension of {max(bonds):,}, and the limit is {MAX_BOND}. "
            "Truncate it."
        )
    return [each[: bonds[q], :, : bonds[q + 1]].copy() for q, each in enumerate(tensors)]


def tensors_from_aer(gammas: Any, lambdas: list[Any]) -> list[np.ndarray]:
    """Aer's `save_matrix_product_state` keeps the Schmidt amplitudes apart."""
    scales = [*lambdas, 1.0]
    return [np.stack(pair, axis=1) * scale for pair, scale in zip(gammas, scales, strict=False)]


def _wrong_form(name: str, qubits: int, found: str) -> InputError:
    return InputError(
        f"{name} {found}. Give a list of states, each a circuit or {qubits} tensors [left bond, 2, "
        "right bond], one for each qubit. For a product state, each qubit's 2 amplitudes will do. "
        f"State vectors are for at most {MAX_SYSTEM_QUBITS} system qubits."
    )
