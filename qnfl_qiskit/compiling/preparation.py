"""State preparation in Schmidt form: amplitudes, a CNOT each to copy them, and the two bases."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister

from qnfl_qiskit.circuits.synthesis import (
    TOLERANCE,
    Block,
    applied,
    matrix_block,
    qubits_for,
    synthesized_block,
)
from qnfl_qiskit.compiling.fitting import fitted_block
from qnfl_qiskit.compiling.two_qubits import closed_form_block, may_take_one_cnot
from qnfl_qiskit.data.states import as_state_rows
from qnfl_qiskit.support.errors import RunError, check_count
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

_MAX_MATRIX_GATE_QUBITS = 7


def prepare_state(state: Any, system_qubits: int) -> QuantumCircuit:
    """Return a short circuit of `u` gates and CNOTs that takes all zeros to `state`.

    `state` is a vector, a Statevector or a circuit. Its first `system_qubits` qubits form the
    register "system" and the others the register "reference". The circuit is checked against the
    state, to a distance of 1e-9 and with the global phase.
    """
    (vector,) = as_state_rows([state], "state")
    most = min(qubits_for(len(vector)), MAX_SYSTEM_QUBITS)
    system_qubits = check_count("system_qubits", system_qubits, maximum=most)
    return prepare_matrix(vector.reshape(-1, 2**system_qubits).T)


def prepare_matrix(matrix: np.ndarray, fit: bool = True) -> QuantumCircuit:
    """Prepare the state with these amplitudes, system index by reference index.

    `fit=False` is for noiseless simulators: it leaves the bases as unitary gates, which is instant.
    """
    circuit = empty_circuit(*map(qubits_for, matrix.shape))
    system, *others = circuit.qregs
    amplitudes, system_basis, reference_basis = _schmidt_form(matrix)
    rank, copied = len(amplitudes), qubits_for(len(amplitudes))

    # A basis need only be right up to a phase for each vector: the amplitudes make up for it.
    left = _block(system_basis, fit)
    right = None if reference_basis is None else _block(reference_basis, fit)
    right_columns = np.eye(matrix.shape[1], rank) if right is None else right.columns
    wanted = np.einsum("ir,ir->r", left.columns.conj(), matrix @ right_columns.conj())
    made = np.ones(1)
    if copied:
        first = _block(np.pad(wanted, (0, 2**copied - rank))[:, None], fit)
        made = first.columns[:rank, 0]
        circuit.compose(first.circuit, system[:copied], inplace=True, copy=False)
        circuit.cx(system[:copied], others[0][:copied])
    circuit.compose(left.circuit, system, inplace=True, copy=False)
    if right is not None:
        circuit.compose(right.circuit, others[0], inplace=True, copy=False)
    phase = float(np.angle(np.vdot(made, wanted)))
    circuit.global_phase += phase

    prepared = (left.columns * made * np.exp(1j * phase)) @ right_columns.T
    if not np.linalg.norm(prepared - matrix) <= TOLERANCE:
        raise RunError("A preparation circuit failed the check against its state.")
    return circuit


def empty_circuit(system_qubits: int, reference_qubits: int) -> QuantumCircuit:
    """Return a circuit on the register "system" and, if it has qubits, "reference"."""
    sizes = {"system": system_qubits, "reference": reference_qubits}
    return QuantumCircuit(*(QuantumRegister(size, name) for name, size in sizes.items() if size))


def _schmidt_form(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the amplitudes and both bases; None where the reference's is the standard one."""
    negligible = TOLERANCE / 100
    used = matrix[:, : leading_count(np.linalg.norm(matrix, axis=0), negligible)]
    if used.shape[1] <= len(matrix):
        basis, triangle = np.linalg.qr(used)
        amplitudes = np.abs(triangle.diagonal())
        if np.linalg.norm(np.triu(triangle, 1)) <= negligible < amplitudes.min():
            return amplitudes, basis, None
    left, amplitudes, right = np.linalg.svd(matrix, full_matrices=False)
    rank = leading_count(amplitudes, negligible)
    return amplitudes[:rank], left[:, :rank], right[:rank].T


def leading_count(norms: np.ndarray, negligible: float) -> int:
    """Count the entries up to the tail whose norm is negligible."""
    return int(np.count_nonzero(np.cumsum(norms[::-1] ** 2) > negligible**2))


def product_angles(state: np.ndarray) -> np.ndarray | None:
    """Return theta and phi of each qubit's `u` gate in turn, if the state is a product."""
    if state.shape[1] > 1:
        return None
    vector, angles, product = state[:, 0], [], np.ones(1)
    largest = int(np.abs(vector).argmax())
    for qubit in range(qubits_for(len(vector))):
        zero, one = vector[largest & ~(1 << qubit)], vector[largest | 1 << qubit]
        theta, phi = 2 * np.arctan2(abs(one), abs(zero)), np.angle(one * zero.conj())
        angles += [theta, phi]
        product = np.kron([np.cos(theta / 2), np.exp(1j * phi) * np.sin(theta / 2)], product)
    distance = np.linalg.norm(vector - np.vdot(product, vector) * product)
    return np.array(angles) if distance <= TOLERANCE / 100 else None


def _plain_block(columns: np.ndarray) -> Block | None:
    """The standard basis and product states need no CNOT, and so no search, at any size."""
    circuit, basis = QuantumCircuit(qubits_for(len(columns))), np.eye(*columns.shape)
    if np.linalg.norm(columns - basis * columns.diagonal()) <= TOLERANCE / 100:
        return Block(circuit, basis)
    if (angles := product_angles(columns)) is None:
        return None
    for qubit, (theta, phi) in enumerate(angles.reshape(-1, 2)):
        circuit.u(theta, phi, 0, qubit)
    return Block(circuit, applied(circuit, basis))


def _block(columns: np.ndarray, fit: bool) -> Block:
    dimension, count = columns.shape
    if fit and (block := _plain_block(columns)) is not None:
        return block
    if not fit and (dimension <= 2**_MAX_MATRIX_GATE_QUBITS or 8 * count > dimension):
        return matrix_block(columns)
    return (_short_block(columns) if fit else None) or synthesized_block(columns)


def _short_block(columns: np.ndarray) -> Block | None:
    closed = closed_form_block(columns)
    if closed is not None and not may_take_one_cnot(columns):
        return closed
    blocks = filter(None, [closed, fitted_block(columns)])
    return min(blocks, key=lambda block: block.circuit.num_nonlocal_gates(), default=None)
