"""Circuits from OpenQASM 2 and 3, and to and from QPY."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.files import atomic_file

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# The OpenQASM 3 parser is written in Python, and takes half a minute for this much.
MAX_QASM3_CHARACTERS = 2_000_000
MAX_REGISTER_SIZE = 10_000

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_VERSION_2 = re.compile(r"\bOPENQASM\s+2|\A\s*include\s+.qelib1")
_REGISTER_SIZE = re.compile(r"\b(?:[qc]reg\s+\w+|qubit|bit)\s*\[\s*(\d+)")
_INPUT = re.compile(r"\binput\s+\w+\s*(?:\[[^]]*\])?\s*(\w+)\s*;")


def parse_qasm(text: str, file: Path) -> QuantumCircuit:
    """Parse either version. Parameters keep the order in which the text declares them."""
    from qiskit import qasm2

    code = _COMMENT.sub("", text)
    if any(float(size) > MAX_REGISTER_SIZE for size in _REGISTER_SIZE.findall(code)):
        raise InputError(
            f"{file} declares a register of more than {MAX_REGISTER_SIZE:,} bits. "
            "Declare only the qubits that it uses."
        )
    if not code.strip():
        raise InputError(f"{file} is empty. Save the circuit again, as with qiskit.qasm3.dump.")
    if not _VERSION_2.search(code):
        return _in_declared_order(_parse_qasm3(text, file), _INPUT.findall(code), file)
    try:
        return qasm2.loads(
            text,
            include_path=[file.parent],
            custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS,
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )
    except qasm2.QASM2Error as error:
        cause = error.message.replace("<input>:", "line ")
        raise InputError(f"{file} is not valid OpenQASM 2: {cause}. Correct it there.") from None


def parse_qpy(content: bytes, name: str) -> list[QuantumCircuit]:
    from qiskit import qpy

    try:
        return qpy.load(io.BytesIO(content))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage raises all kinds, even a panic of Qiskit's Rust code.
        raise InputError(
            f"{name} cannot be read as QPY ({error}). Save it again with qiskit.qpy.dump, "
            "or upgrade Qiskit if a newer one wrote it."
        ) from None


def write_qpy(path: Path, circuits: QuantumCircuit | Sequence[QuantumCircuit]) -> None:
    from qiskit import qpy

    with atomic_file(path) as file:
        qpy.dump(circuits, file)


def survives_qpy(circuit: QuantumCircuit) -> bool:
    """Qiskit writes some of its own gates, such as Isometry, in a form that it cannot read."""
    from qiskit import QiskitError, qpy

    if all(instruction.is_standard_gate() for instruction in circuit.data):
        return True
    content = io.BytesIO()
    try:
        qpy.dump(circuit, content)
        return parse_qpy(content.getvalue(), circuit.name) == [circuit]
    except (InputError, QiskitError):
        return False


def _parse_qasm3(text: str, file: Path) -> QuantumCircuit:
    """Do what `qiskit.qasm3.loads` does, but ten times faster and with the line of an error."""
    from antlr4 import PredictionMode
    from qiskit_qasm3_import import convert

    if len(text) > MAX_QASM3_CHARACTERS:
        raise InputError(
            f"{file} has {len(text):,} characters, and the limit for OpenQASM 3 is "
            f"{MAX_QASM3_CHARACTERS:,}. Save it as QPY instead."
        )
    try:
        # ANTLR's quick mode may refuse a valid program, but it never misreads one.
        try:
            program = _syntax_tree(text, PredictionMode.SLL)
        except SyntaxError:
            program = _syntax_tree(text, PredictionMode.LL)
        return convert(program)
    except Exception as error:  # The parser and the converter share no class of errors.
        cause = re.sub(r"^L?(\d+)[:,]C?\d+:", r"line \1:", getattr(error, "message", str(error)))
        raise InputError(
            f"{file} cannot be read as OpenQASM 3: {cause}. Correct it there, or, "
            "if it is version 2, start it with 'OPENQASM 2.0;'."
        ) from None


def _syntax_tree(text: str, mode: Any) -> Any:
    from antlr4 import CommonTokenStream, InputStream
    from antlr4.error.ErrorListener import ErrorListener
    from openqasm3.parser import QASMNodeVisitor, qasm3Lexer, qasm3Parser

    class Raising(ErrorListener):
        def syntaxError(self, _: Any, token: Any, line: int, column: int, *rest: Any) -> None:
            found = "character" if token is None else repr(token.text[:40])
            raise SyntaxError(f"line {line}, column {column + 1}: unexpected {found}")

    lexer = qasm3Lexer(InputStream(text))
    parser = qasm3Parser(CommonTokenStream(lexer))
    parser._interp.predictionMode = mode
    for stage in (lexer, parser):
        stage.removeErrorListeners()
        stage.addErrorListener(Raising())
    return QASMNodeVisitor().visitProgram(parser.program())


def _in_declared_order(circuit: QuantumCircuit, declared: list[str], file: Path) -> QuantumCircuit:
    """Undo Qiskit's sorting by name, which puts t10 before t2."""
    from qiskit.circuit import ParameterVector

    by_name = {parameter.name: parameter for parameter in circuit.parameters}
    names = [name for name in declared if name in by_name]
    if names == list(by_name):
        return circuit
    stems = {re.sub(r"[\d_]+$", "", name).strip("_") for name in names}
    vector = ParameterVector((stems.pop() if len(stems) == 1 else "") or "theta", len(names))
    notify(
        f"The parameters of {file} keep the order in which it declares them, from {names[0]} to "
        f"{names[-1]}, and are now called {vector[0].name} to {vector[-1].name}."
    )
    return circuit.assign_parameters(
        {by_name[name]: element for name, element in zip(names, vector, strict=True)}
    )
