"""Matrices and composite gates as one-qubit gates and CNOTs, checked against what they stand for.

Qiskit's synthesis rounds nearly special inputs to special ones, and is sometimes plainly wrong.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    CircuitInstruction,
    Delay,
    Measure,
    Operation,
    ParameterExpression,
    Qubit,
    Reset,
)
from qiskit.circuit.library import GlobalPhaseGate, IGate, Isometry, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator, Statevector, random_statevector
from qiskit.synthesis import qs_decomposition
from qiskit.transpiler.passes import InverseCancellation, Optimize1qGatesDecomposition
from qiskit.transpiler.preset_passmanagers import generate_translation_passmanager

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
    circuit.append(UnitaryGate(completed(columns), check_input=False), circuit.qubits)
    return Block(circuit, columns)


def synthesized_block(columns: np.ndarray, probes: np.ndarray | None = None) -> Block:
    """Return orthonormal columns as one-qubit gates and CNOTs, by Qiskit's synthesis.

    The circuit is checked on every column, or on the mixtures of them that `probes` holds.
    """
    qubits = qubits_for(len(columns))
    probes = np.eye(columns.shape[1]) if probes is None else probes
    rng = np.random.default_rng(0)
    for attempt in range(_ATTEMPTS):
        # Random gates move the columns away from the special case that spoiled the last attempt.
        scrambler = _random_layers(qubits, attempt**2, rng)
        try:
            circuit = _synthesize(applied(scrambler, columns))
        except (QiskitError, ValueError):
            continue
        circuit.compose(scrambler.inverse(), inplace=True)
        made = applied(circuit, np.eye(*columns.shape) @ probes)
        if np.linalg.norm(made - columns @ probes, axis=0).max() <= TOLERANCE / 4:
            return Block(circuit, made)
    raise RunError(f"Qiskit could not synthesize a {qubits}-qubit operation accurately.")


def applied(circuit: QuantumCircuit, columns: np.ndarray) -> np.ndarray:
    """Return the circuit's unitary times the columns."""
    dimension, count = columns.shape
    rows = np.zeros((2 ** qubits_for(count), dimension), dtype=complex)
    rows[:count] = columns.T
    state = Statevector(rows.ravel()).evolve(circuit, list(range(circuit.num_qubits)))
    return state.data.reshape(rows.shape)[:count].T


def _is_elementary(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate():
        return len(instruction.qubits) == 1 or instruction.name == "cx"
    return isinstance(instruction.operation, Measure)


def flattened(
    circuit: QuantumCircuit, keep: Callable[[CircuitInstruction], bool] = _is_elementary
) -> QuantumCircuit:
    """Return the circuit as standard one-qubit gates, CNOTs and measurements. Nothing is merged.

    `keep` chooses other gates to stop at. A gate's global phase that depends on parameters is
    left out, unless `keep` takes it as a gate.
    """
    flat = circuit.copy_empty_like()

    def expanded(part: QuantumCircuit, qubits: Sequence[Qubit]) -> Iterator[CircuitInstruction]:
        outer = dict(zip(part.qubits, qubits, strict=True))
        for instruction in part.data:
            on = [outer[qubit] for qubit in instruction.qubits]
            if keep(instruction):
                yield instruction.replace(qubits=on)
                continue
            definition = definition_of(instruction)
            phase = definition.global_phase
            if not isinstance(phase, ParameterExpression):
                flat.global_phase += phase
            elif keep(as_gate := CircuitInstruction(GlobalPhaseGate(phase))):
                yield as_gate
            yield from expanded(definition, on)

    for instruction in expanded(circuit, circuit.qubits):
        flat._append(instruction)
    return flat


def definition_of(instruction: CircuitInstruction) -> QuantumCircuit:
    """Return a gate as a circuit of simpler ones. A barrier or a delay gives an empty one."""
    operation, alone = instruction.operation, QuantumCircuit(len(instruction.qubits))
    if instruction.clbits or instruction.is_control_flow() or isinstance(operation, Reset):
        raise InputError(
            f"The circuit holds {instruction.name}. It must be unitary: remove measurements, "
            "resets and control flow."
        )
    if isinstance(operation, Barrier | Delay | IGate):
        return alone
    try:
        if _is_matrix(operation):
            matrix = Operator(operation).data
            probe = random_statevector(len(matrix), seed=0).data[:, None]
            return synthesized_block(matrix, probe).circuit
        if (definition := getattr(operation, "definition", None)) is not None:
            return definition
        if isinstance(operation, AnnotatedOperation):
            operation = _in_standard_gates(operation)
        alone.append(operation, alone.qubits)
        if (translated := unrolled(alone, merges=False)) != alone:
            return translated
    except (QiskitError, TypeError):  # the latter from a matrix that depends on a parameter
        pass
    raise InputError(
        f"{instruction.name!r} cannot be written in u and cx gates. Use standard gates for it."
    )


def _in_standard_gates(operation: AnnotatedOperation) -> AnnotatedOperation:
    """The transpiler would take a user's gate under a modifier for the standard one of its name."""
    base = QuantumCircuit(operation.base_op.num_qubits, name="modified")
    base.append(operation.base_op, base.qubits)
    if base.data[0].is_standard_gate():
        return operation
    gate = flattened(base, keep=CircuitInstruction.is_standard_gate).to_gate()
    return AnnotatedOperation(gate, operation.modifiers)


def _is_matrix(operation: Operation) -> bool:
    if isinstance(operation, AnnotatedOperation):
        return _is_matrix(operation.base_op)
    return isinstance(operation, UnitaryGate)


def _synthesize(columns: np.ndarray) -> QuantumCircuit:
    dimension, count = columns.shape
    # Column by column is the shorter way for a narrow isometry, Shannon's for the others.
    if count > max(1, dimension // 8) or dimension == 2:
        return unrolled(qs_decomposition(completed(columns)))
    padded = completed(columns, 2 ** qubits_for(count))
    return unrolled(Isometry(padded, 0, 0).definition)


def unrolled(circuit: QuantumCircuit, merges: bool = True) -> QuantumCircuit:
    """Return it in `u` and `cx` gates. `transpile` would load IBM's client, as a plugin."""
    basis = ["u", "cx"]
    passes = generate_translation_passmanager(None, basis, qubits_initially_zero=False)
    if merges:
        passes.append([Optimize1qGatesDecomposition(basis), InverseCancellation()] * 2)
    return passes.run(circuit)


def completed(columns: np.ndarray, count: int | None = None) -> np.ndarray:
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
