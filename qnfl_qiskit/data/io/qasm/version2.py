"""OpenQASM 2, by Qiskit's parser, which is told only of the gates that the file leaves open."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit import library as gates

from qnfl_qiskit.data.io.qasm.gates import LIBRARY, MAX_REGISTER_SIZE, MAX_UNROLLED, TOO_LONG
from qnfl_qiskit.support.errors import InputError

# A pattern that starts with a letter is found many times faster than one that starts with \b.
_REGISTER = re.compile(r"reg(?<=\b[qc]reg)\s+(\w+)")
_DEFINITION = re.compile(r"gate(?<=\bgate)\s+(\w+)[^{]*\{([^}]*)\}")
# Qiskit's parser takes no other names that start with a capital or _ than U and CX.
_CAPITAL = re.compile(r"[A-Z_](?<![\w.].)\w*(?<!\bU)(?<!\bCX)(?<!\bOPENQASM)\b")
_LONG_INDEX = re.compile(r"\[\s*(\d{5,})")
_PREFIX = "renamed__"
_CALL = re.compile(r"(\w+)[^;]*;")


def _fsim(theta: float, phi: float) -> gates.UnitaryGate:
    return gates.UnitaryGate(
        gates.XXPlusYYGate(2 * theta).to_matrix() * [1, 1, 1, np.exp(-1j * phi)]
    )


def _phased_xz(x: float, z: float, axis: float) -> gates.UGate:
    return gates.UGate(np.pi * x, np.pi * (z + axis - 0.5), np.pi * (0.5 - axis))


# BQSKit writes these without a definition.
_BQSKIT = {
    gate.name: gate
    for gate in (
        qasm2.CustomInstruction(f"{_PREFIX}U1q", 2, 1, gates.RGate),
        qasm2.CustomInstruction("pxz", 3, 1, _phased_xz),
        qasm2.CustomInstruction("st", 0, 1, lambda: gates.PhaseGate(np.pi / 8)),
        qasm2.CustomInstruction("ct", 0, 2, lambda: gates.CPhaseGate(np.pi / 4)),
        qasm2.CustomInstruction("cu2", 2, 2, partial(gates.CU3Gate, np.pi / 2)),
        qasm2.CustomInstruction("fsim", 2, 2, _fsim),
        qasm2.CustomInstruction("syc", 0, 2, lambda: _fsim(np.pi / 2, np.pi / 6)),
        qasm2.CustomInstruction("sqisw", 0, 2, lambda: gates.XXPlusYYGate(-np.pi / 2)),
        qasm2.CustomInstruction("ccp", 1, 3, lambda angle: gates.MCPhaseGate(angle, 2)),
    )
}


def parse_version2(code: str, file: Path) -> QuantumCircuit:
    if any(float(index) > MAX_REGISTER_SIZE for index in _LONG_INDEX.findall(code)):
        raise InputError(
            f"{file} has a register of more than {MAX_REGISTER_SIZE:,} bits. "
            "Declare only the qubits that it uses."
        )
    code = _CAPITAL.sub(rf"{_PREFIX}\g<0>", code)
    known = LIBRARY | _BQSKIT
    # It also refuses a register and a gate of one name, which Qiskit's exporter writes.
    for name in (known | dict(_DEFINITION.findall(code))).keys() & set(_REGISTER.findall(code)):
        code = re.sub(rf"([;{{}}]\s*(?:gate\s+)?){name}\b", rf"\1{_PREFIX}{name}", code)
        if name in known:
            known[_PREFIX + name] = known.pop(name)
    sizes: dict[str, int] = {}
    for name, body in _DEFINITION.findall(code):
        sizes[name] = 1 + sum(sizes.get(call, 1) for call in _CALL.findall(body))
    library = [
        replace(gate, name=name, builtin=True)
        for name, gate in known.items()
        if name not in sizes and name not in ("U", "CX") and gate.num_qubits
    ]
    try:
        circuit = qasm2.loads(
            code, custom_instructions=library, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
        if sum(sizes.get(name, 0) * n for name, n in circuit.count_ops().items()) > MAX_UNROLLED:
            raise InputError(f"{file} {TOO_LONG}")
        return _written_out(circuit, set(sizes)) if sizes else circuit
    except qasm2.QASM2Error as error:
        cause = re.sub(r"<input>:(\d+),\d+", r"line \1", error.message).replace(_PREFIX, "")
        raise InputError(f"{file} is not valid OpenQASM 2: {cause}. Correct it there.") from None
    except TypeError as error:  # The parser counts angles only where there are brackets.
        gate = str(error).partition(".")[0]
        raise InputError(f"{file} calls a gate without its angles ({gate}). Add them.") from None


def _written_out(circuit: QuantumCircuit, own: set[str]) -> QuantumCircuit:
    flat = circuit.copy_empty_like()

    def add(step: CircuitInstruction, qubits: Sequence[Qubit]) -> None:
        if step.is_standard_gate() or step.name not in own:
            flat._append(step.replace(qubits=qubits))
            return
        body = step.operation.definition
        outer = dict(zip(body.qubits, qubits, strict=True))
        for inner in body.data:
            add(inner, [outer[qubit] for qubit in inner.qubits])

    for step in circuit.data:
        add(step, step.qubits)
    return flat
