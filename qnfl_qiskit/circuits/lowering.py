"""A unitary Qiskit circuit, lowered once to `u` and `cx` gates held in arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterVector
from qiskit.circuit.library import (
    C3XGate,
    CXGate,
    PauliEvolutionGate,
    UGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from qnfl_qiskit.circuits.angles import Angle, AngleMap, Term, angle_map
from qnfl_qiskit.circuits.synthesis import definition_of
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_CIRCUIT_GATES, MAX_LINE_QUBITS
from qnfl_qiskit.unitaries import bare_gates

NO_CONTROL = -1

_GLOBAL_PHASE = -1  # its place among the angles


@dataclass(frozen=True, eq=False)
class LoweredCircuit:
    """Gate g acts on `targets[g]`: a `cx` from `controls[g]`, or a `u` where that is NO_CONTROL.

    `angles` gives theta, phi and lambda of each `u` in turn, and last the global phase.
    """

    num_qubits: int
    controls: np.ndarray
    targets: np.ndarray
    angles: AngleMap
    source: QuantumCircuit | None = None

    @property
    def num_parameters(self) -> int:
        return self.angles.num_parameters

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The Qiskit circuit that this stands for."""
        return self.shiftable if self.source is None else self.source

    @cached_property
    def shiftable(self) -> QuantumCircuit:
        """The `u` and `cx` circuit with a parameter of its own for each of `free_angles`.

        Two-term parameter shift is exact on it. A global phase that varies is left out.
        """
        values = self.angles.constants.tolist()
        symbols = ParameterVector("theta", len(self._free))
        for position, symbol in zip(self._free.tolist(), symbols, strict=True):
            values[position] = symbol
        circuit = QuantumCircuit(self.num_qubits, global_phase=values[-1])
        qubits, upcoming = circuit.qubits, iter(values)
        u, cx = UGate(0, 0, 0)._standard_gate, CXGate()._standard_gate
        instruction = CircuitInstruction.from_standard
        for control, target in zip(self.controls.tolist(), self.targets.tolist(), strict=True):
            if control == NO_CONTROL:
                angles = (next(upcoming), next(upcoming), next(upcoming))
                circuit._append(instruction(u, (qubits[target],), angles))
            else:
                circuit._append(instruction(cx, (qubits[control], qubits[target]), ()))
        return circuit

    @cached_property
    def parameters_are_angles(self) -> bool:
        """Whether each parameter is one angle of one `u`, up to its sign and an offset."""
        return self.angles.is_one_to_one(self._free)

    @cached_property
    def identity(self) -> str:
        """A short text that tells this circuit from others, whatever its parameters' names."""
        probe = np.cos(np.arange(self.num_parameters)) / 4 + 0.5
        return fingerprint(self.controls, self.targets, self.angles.values(probe))

    def free_angles(self, parameters: np.ndarray) -> np.ndarray:
        """The angles of `u` gates that depend on parameters."""
        return self.angles.values(parameters)[self._free]

    def pull_back(self, parameters: np.ndarray, free_gradient: np.ndarray) -> np.ndarray:
        """Turn a gradient in `free_angles` into one in the parameters."""
        gradient = np.zeros(len(self.angles.constants))
        gradient[self._free] = free_gradient
        return self.angles.pull_back(parameters, gradient)

    def check_parameters(self, parameters: ArrayLike, name: str = "The angles") -> np.ndarray:
        values = np.asarray(parameters)
        if values.shape != (self.num_parameters,) or values.dtype.kind not in "fiu":
            raise InputError(
                f"{name} must be {self.num_parameters:,} real numbers, in the order of "
                f"ansatz.parameters; got shape {values.shape} of {values.dtype}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{name} hold NaN or infinity.")
        return values.astype(float, copy=False)

    @cached_property
    def _free(self) -> np.ndarray:
        return np.flatnonzero(self.angles.varies[:-1])


def lower(circuit: QuantumCircuit | LoweredCircuit) -> LoweredCircuit:
    """Translate a unitary circuit, keeping its global phase and the order of its parameters."""
    if isinstance(circuit, LoweredCircuit):
        return circuit
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"The ansatz must be a QuantumCircuit, not {type(circuit).__name__}.")
    if circuit.layout is not None:
        circuit = bare_gates(circuit, "The ansatz")
    if not 1 <= circuit.num_qubits <= MAX_LINE_QUBITS:
        raise InputError(
            f"The circuit has {circuit.num_qubits} qubits; the limit is 1 to {MAX_LINE_QUBITS:,}."
        )
    check_gate_count(len(circuit))
    source = circuit.copy()  # the caller may go on editing theirs
    gates = _Gates()
    gates.add(source, range(source.num_qubits))
    if source.num_clbits:  # idle ones, which would be taken for an overlap circuit's own
        source = bare_gates(source, "The ansatz")
    return LoweredCircuit(
        source.num_qubits,
        np.array(gates.controls, np.int32),
        np.array(gates.targets, np.int32),
        angle_map([*gates.angles, 0.0], gates.added, source.parameters),
        source,
    )


def check_gate_count(count: int) -> None:
    if count > MAX_CIRCUIT_GATES:
        raise InputError(
            f"The circuit has {count:,} gates, and the limit is {MAX_CIRCUIT_GATES:,}. "
            "Use fewer layers or qubits."
        )


class _Gates:
    """Collects `u` and `cx` gates.

    Qiskit's transpiler would gather the global phase in one expression, in quadratic time.
    """

    def __init__(self) -> None:
        self.controls: list[int] = []
        self.targets: list[int] = []
        self.angles: list[Angle] = []
        self.added: list[Term] = []

    def add(self, circuit: QuantumCircuit, wires: Sequence[int]) -> None:
        wire_of = dict(zip(circuit.qubits, wires, strict=True))
        if circuit.global_phase != 0:
            self.added.append((_GLOBAL_PHASE, 1.0, circuit.global_phase))
        for instruction in circuit.data:
            name, qubits = instruction.name, instruction.qubits
            if not instruction.is_standard_gate():
                if isinstance(instruction.operation, PauliEvolutionGate):
                    _check_commuting(instruction.operation)
                self.add(definition_of(instruction), [wire_of[qubit] for qubit in qubits])
                check_gate_count(len(self.targets))
            elif name in ("u", "cx"):
                self.controls.append(wire_of[qubits[0]] if name == "cx" else NO_CONTROL)
                self.targets.append(wire_of[qubits[-1]])
                self.angles += instruction.params
            else:
                self._add_standard(name, [wire_of[qubit] for qubit in qubits], instruction.params)

    def _add_standard(self, name: str, wires: list[int], parameters: list[Angle]) -> None:
        controls, targets, constants, terms = _standard_gate(name)
        first, last = len(self.angles), len(constants) - 1
        self.controls += [wires[qubit] if qubit != NO_CONTROL else qubit for qubit in controls]
        self.targets += [wires[qubit] for qubit in targets]
        self.angles += constants[:last]
        self.added.append((_GLOBAL_PHASE, 1.0, constants[last]))
        for row, column, weight in terms:
            position = first + row if row < last else _GLOBAL_PHASE
            self.added.append((position, weight, parameters[column]))


@cache
def _standard_gate(name: str) -> tuple[list[int], list[int], list[float], list[tuple]]:
    """One of Qiskit's own gates, lowered. Its angles are affine in the gate's parameters."""
    gate = (get_standard_gate_name_mapping() | {"mcx": C3XGate()})[name]
    gates, qubits = _Gates(), QuantumCircuit(gate.num_qubits).qubits
    gates.add(definition_of(CircuitInstruction(gate, qubits)), range(gate.num_qubits))
    angles = angle_map([*gates.angles, 0.0], gates.added, gate.params)
    terms = zip(angles.rows.tolist(), angles.columns.tolist(), angles.weights.tolist(), strict=True)
    return gates.controls, gates.targets, angles.constants.tolist(), list(terms)


def _check_commuting(gate: PauliEvolutionGate) -> None:
    """Qiskit's matrix of this gate is the exact evolution, but its circuit a product formula."""
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    observables = [SparsePauliOp.from_sparse_observable(SparseObservable(part)) for part in parts]
    paulis = SparsePauliOp.sum(observables).simplify().paulis
    if len(paulis.commutes_with_all(paulis)) < len(paulis):
        raise InputError(
            "The ansatz holds a PauliEvolutionGate whose terms do not commute, so its matrix and "
            "its circuit differ. To train the circuit, pass ansatz.decompose('PauliEvolution')."
        )
