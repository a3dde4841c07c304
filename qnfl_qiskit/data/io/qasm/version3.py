"""OpenQASM 3 whose gates are all known before it runs, as a circuit."""

import re
from pathlib import Path

from qiskit import QiskitError, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter, ParameterVector, Qubit

from qnfl_qiskit.data.io.qasm.calls import Unroller
from qnfl_qiskit.data.io.qasm.gates import append_steps
from qnfl_qiskit.data.io.qasm.syntax import statements_of
from qnfl_qiskit.layouts import KEEP_LAYOUT
from qnfl_qiskit.support.errors import InputError, notify


def parse_version3(code: str, file: Path) -> QuantumCircuit:
    statements, program = statements_of(code, file), Unroller()
    try:
        program.run(statements)
    except InputError as error:
        cause = str(error).replace("pow_(", "pow(")
        raise InputError(f"{file}, line {program.line}: {cause}") from None
    except (ArithmeticError, LookupError, TypeError, ValueError, QiskitError) as error:
        raise InputError(
            f"{file}, line {program.line}: this cannot be evaluated ({error}). "
            "Check its indices, arguments and types."
        ) from None
    registers = [QuantumRegister(name=name, bits=bits) for name, bits in program.registers.items()]
    circuit = QuantumCircuit(*registers)
    circuit.add_bits([*_physical_qubits(program, file), *program.clbits])
    append_steps(circuit, program.steps)
    if program.phase_line:
        notify(
            f"{file}, line {program.phase_line}: this modifier shows the global phase of U, u2 or "
            "u3, on which tools differ. Qiskit's is used: the matrix starts with cos(theta/2)."
        )
    return _in_declared_order(circuit, program.inputs, file)


def _physical_qubits(program: Unroller, file: Path) -> list[Qubit]:
    """Take $0, $1, ... as they are numbered, unless the file shows that a layout moved them."""
    if not program.physical:
        return []
    place = f"{file}, line {program.physical_line}"
    number = {qubit: index for index, qubit in program.physical.items()}
    read_from = {step.clbits[0]: step.qubits[0] for step in program.steps if step.clbits}
    measured = [number.get(read_from[bit], 0) for bit in program.clbits if bit in read_from]
    if program.registers or max(program.physical) >= len(number) or measured != sorted(measured):
        raise InputError(
            f"{place}: these are a device's qubits, and the file does not say which qubit of the "
            f"source each one holds. Number them from $0, and measure them in order. {KEEP_LAYOUT}"
        )
    notify(f"{place}: a device's qubits are taken as they are numbered. {KEEP_LAYOUT}")
    return sorted(number, key=number.__getitem__)


def _in_declared_order(
    circuit: QuantumCircuit, inputs: list[Parameter], file: Path
) -> QuantumCircuit:
    """Undo Qiskit's sorting by name, which puts t10 before t2."""
    used = [parameter for parameter in inputs if circuit.has_parameter(parameter)]
    if used == list(circuit.parameters):
        return circuit
    stems = {re.sub(r"[\d_]+$", "", parameter.name).strip("_") for parameter in used}
    vector = ParameterVector((stems.pop() if len(stems) == 1 else "") or "theta", len(used))
    notify(
        f"The parameters of {file} keep the order in which it declares them, from {used[0]} to "
        f"{used[-1]}, and are now called {vector[0].name} to {vector[-1].name}."
    )
    return circuit.assign_parameters(dict(zip(used, vector, strict=True)))
