"""Circuits to and from QPY."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import atomic_file

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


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


def parse_stored(content: bytes, name: str) -> list[QuantumCircuit]:
    """Read circuits that qnfl saved as bare gates. Version 0.1 left their unused layouts in."""
    circuits = parse_qpy(content, name)
    for circuit in circuits:
        circuit._layout = None
    return circuits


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
