"""The gates that a file may use without defining them, and what modifiers make of gates."""

from cmath import phase
from collections.abc import Sequence
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Clbit, Gate, Instruction, ParameterExpression, Qubit
from qiskit.circuit.library import (
    GlobalPhaseGate,
    IGate,
    PhaseGate,
    UnitaryGate,
    XGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Operator

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

MAX_REGISTER_SIZE = 10_000
MAX_UNROLLED = 1_000_000
TOO_LONG = f"unrolls to more than {MAX_UNROLLED:,} steps. Use fewer repetitions."

_SYNONYMS = {"U": "u", "CX": "cx", "phase": "p", "cphase": "cp", "gphase": "global_phase"}

LIBRARY = {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS} | {
    name: qasm2.CustomInstruction(name, len(gate.params), gate.num_qubits, gate.base_class)
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate)
}
LIBRARY |= {name: LIBRARY[usual] for name, usual in _SYNONYMS.items()}
LIBRARY |= {
    name: qasm2.CustomInstruction(name, 1, 1, lambda _: IGate()) for name in ("u0", "delay")
}


class Step(NamedTuple):
    """An operation that acts where all `controls` are 1."""

    operation: Instruction
    qubits: tuple[Qubit, ...]
    controls: tuple[Qubit, ...] = ()
    clbits: tuple[Clbit, ...] = ()


def inverted(steps: list[Step]) -> list[Step]:
    return [step._replace(operation=step.operation.inverse()) for step in reversed(steps)]


def controlled(steps: list[Step], controls: Sequence[Qubit], on_zero: bool) -> list[Step]:
    flips = [Step(XGate(), (qubit,)) for qubit in controls if on_zero]
    return flips + [step._replace(controls=(*controls, *step.controls)) for step in steps] + flips


def raised(steps: list[Step], qubits: Sequence[Qubit], exponent: Any) -> list[Step]:
    """Return the principal power, in which each eigenvalue's phase lies in (-pi, pi]."""
    if len(qubits) > MAX_SYSTEM_QUBITS:
        raise InputError(f"pow acts on more than {MAX_SYSTEM_QUBITS} qubits. Use fewer.")
    circuit = QuantumCircuit(list(qubits))
    append_steps(circuit, steps)
    if circuit.num_parameters or isinstance(exponent, ParameterExpression):
        if len(steps) == 1 and type(steps[0].operation).power is not Gate.power:  # a rotation
            return [steps[0]._replace(operation=steps[0].operation.power(exponent))]
        raise InputError("this power depends on an input. Write it as rotations.")
    matrix = Operator(circuit).power(exponent, assume_unitary=True).data
    if not qubits:
        return [Step(GlobalPhaseGate(phase(matrix.item())), ())]
    return [Step(UnitaryGate(matrix, check_input=False), tuple(qubits))]


def append_steps(circuit: QuantumCircuit, steps: list[Step]) -> None:
    for operation, qubits, controls, clbits in steps:
        if isinstance(operation, GlobalPhaseGate):
            if not controls:
                circuit.global_phase += operation.params[0]
                continue
            operation, qubits, controls = PhaseGate(*operation.params), controls[-1:], controls[:-1]
        if controls:
            operation = operation.control(len(controls), annotated=False)
        circuit._append(operation, (*controls, *qubits), clbits)
