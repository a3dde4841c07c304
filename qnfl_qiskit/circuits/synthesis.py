"""Matrices and composite gates as one-qubit gates and CNOTs, checked against what they stand for.

Qiskit's synthesis rounds nearly special inputs to special ones, and is sometimes plainly wrong.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, Instruction, Qubit
from qiskit.circuit.library import Isometry, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator, Statevector
from qiskit.synthesis import qs_decomposition

from qnfl_qiskit.support.errors import InputError, RunError

# The distance allowed between a wanted and a prepared state. A fidelity moves by twice as much.
TOLERANCE = 1e-9

_ATTEMPTS = 5


class Block(NamedTuple):
    """A circuit, and the states into which it takes the first basis states, as columns."""

    circuit: QuantumCircuit
    columns: np.ndarray


def qubits_for(dimension: int) -> int:
    """Return the fewest qubits that have this many basis states."""
    return (dimension - 1).bit_length()


def matrix_block(columns: np.ndarray) -> Block:
    """Return orthonormal columns as one unitary gate, which a simulator applies as it is."""
    circuit = QuantumCircuit(qubits_for(len(columns)))
    circuit.append(UnitaryGate(_completed(columns), check_input=False), circuit.qubits)
    return Block(circuit, columns)


def synthesized_block(columns: np.ndarray) -> Block:
    """Return orthonormal columns as one-qubit gates and CNOTs, by Qiskit's synthesis."""
    qubits = qubits_for(len(columns))
    rng = np.random.default_rng(0)
    for attempt in range(_ATTEMPTS):
        # Random gates move the columns away from the special case that spoiled the last attempt.
        scrambler = _random_layers(qubits, attempt**2, rng)
        try:
            circuit = _synthesize(applied(scrambler, columns))
        except (QiskitError, ValueError):
            continue
        circuit.compose(scrambler.inverse(), inplace=True)
        made = applied(circuit, np.eye(*columns.shape))
        if np.linalg.norm(made - columns, axis=0).max() <= TOLERANCE / 4:
            return Block(circuit, made)
    raise RunError(f"Qiskit could not synthesize a {qubits}-qubit operation accurately.")


def applied(circuit: QuantumCircuit, columns: np.ndarray) -> np.ndarray:
    """Return the circuit's unitary times the columns."""
    dimension, count = columns.shape
    rows = np.zeros((2 ** qubits_for(count), dimension), dtype=complex)
    rows[:count] = columns.T
    state = Statevector(rows.ravel()).evolve(circuit, list(range(circuit.num_qubits)))
    return state.data.reshape(rows.shape)[:count].T


def flattened(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit as standard one-qubit gates, CNOTs and measurements. Nothing is merged."""
    flat = circuit.copy_empty_like()
    for instruction in _elementary(circuit, circuit.qubits, flat):
        flat._append(instruction)
    return flat


def _elementary(
    circuit: QuantumCircuit, qubits: Sequence[Qubit], flat: QuantumCircuit
) -> Iterator[CircuitInstruction]:
    """Yield the circuit's gates on `qubits`, and add their definitions' phases to `flat`."""
    outer = dict(zip(circuit.qubits, qubits, strict=True))
    for instruction in circuit.data:
        name, on = instruction.name, [outer[qubit] for qubit in instruction.qubits]
        standard = instruction.is_standard_gate() and (len(on) == 1 or name == "cx")
        if standard or name == "measure":
            yield instruction.replace(qubits=on)
        elif name not in ("barrier", "delay"):
            definition = _definition(instruction)
            flat.global_phase += definition.global_phase
            yield from _elementary(definition, on, flat)


def _definition(instruction: CircuitInstruction) -> QuantumCircuit:
    operation = instruction.operation
    if isinstance(operation, UnitaryGate) or not isinstance(operation, Instruction):
        return synthesized_block(Operator(operation).data).circuit
    if operation.definition is None:
        raise InputError(f"The instruction {instruction.name!r} is not a gate. Remove it.")
    return operation.definition


def _synthesize(columns: np.ndarray) -> QuantumCircuit:
    dimension, count = columns.shape
    # Column by column is the shorter way for a narrow isometry, Shannon's for the others.
    if count > max(1, dimension // 8) or dimension == 2:
        return _unrolled(qs_decomposition(_completed(columns)))
    padded = _completed(columns, 2 ** qubits_for(count))
    return _unrolled(Isometry(padded, 0, 0).definition)


def _unrolled(circuit: QuantumCircuit) -> QuantumCircuit:
    return transpile(
        circuit, basis_gates=["u", "cx"], optimization_level=1, qubits_initially_zero=False
    )


def _completed(columns: np.ndarray, count: int | None = None) -> np.ndarray:
    """Append orthonormal columns, up to `count` in all or a square matrix."""
    dimension, given = columns.shape
    spare = np.zeros((dimension, (count or dimension) - given))
    # Householder's QR returns orthonormal columns even for the zero ones.
    basis = np.linalg.qr(np.hstack([columns, spare])).Q
    return np.hstack([columns, basis[:, given:]])


def _random_layers(qubits: int, layers: int, rng: np.random.Generator) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    for layer in range(layers):
        for qubit in range(qubits - 1) if layer else ():
            circuit.cx(qubit, qubit + 1)
        for qubit in range(qubits):
            circuit.u(*rng.uniform(0, 2 * np.pi, 3), qubit)
    return circuit
