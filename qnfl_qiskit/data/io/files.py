"""Users' targets, circuits and arrays, from files."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qnfl_qiskit.data.io.circuit_files import parse_qasm, parse_qpy
from qnfl_qiskit.data.io.set_arrays import from_arrays
from qnfl_qiskit.data.io.text_matrix import parse_matrix
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.files import read_array
from qnfl_qiskit.support.limits import require_file, require_memory
from qnfl_qiskit.unitaries import as_unitary, check_target_circuit, without_readout

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_TEXT_BYTES = 100_000_000
MAX_CIRCUIT_BYTES = 100_000_000
MAX_MATRIX_BYTES = 300_000_000
MAX_ARCHIVE_BYTES = 8_000_000_000

CIRCUIT_SUFFIXES = (".qasm", ".qasm2", ".qasm3", ".qpy")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat")
_DAMAGE = (ValueError, EOFError, MemoryError, SyntaxError, zipfile.BadZipFile, zlib.error)
# Far above what rounding leaves, and far below what a wrong qubit order does.
_OTHER_TARGET_LOSS = 0.05


def read_target(path: str | Path) -> np.ndarray | QuantumCircuit:
    """Read a unitary from `.npy`, a text matrix, OpenQASM 2 or 3, or `.qpy`."""
    suffix = Path(path).suffix.lower()
    if suffix in CIRCUIT_SUFFIXES:
        circuit = read_circuit(path)
        check_target_circuit(circuit, str(path))
        return circuit
    if suffix in TEXT_SUFFIXES:
        text = _read_text(require_file(path, MAX_TEXT_BYTES))
        return as_unitary(parse_matrix(text, str(path)), str(path))
    if suffix == ".npy":
        return as_unitary(read_array(require_file(path, MAX_MATRIX_BYTES)), str(path))
    raise _unknown_kind(path, "a target", (".npy", *TEXT_SUFFIXES, *CIRCUIT_SUFFIXES))


def read_circuit(path: str | Path) -> QuantumCircuit:
    """Read the gates of an OpenQASM 2 or 3 or `.qpy` file, without final measurements."""
    suffix = Path(path).suffix.lower()
    if suffix not in CIRCUIT_SUFFIXES:
        raise _unknown_kind(path, "a circuit", CIRCUIT_SUFFIXES)
    file = require_file(path, MAX_CIRCUIT_BYTES)
    if suffix != ".qpy":
        return without_readout(parse_qasm(_read_text(file), file), str(path))
    circuits = parse_qpy(file.read_bytes(), str(path))
    if len(circuits) != 1:
        raise InputError(f"{path} holds {len(circuits)} circuits. Save just the one to use.")
    return without_readout(circuits[0], str(path))


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    """Read all arrays of an `.npz` file, under their names in lower case."""
    file = require_file(path, MAX_ARCHIVE_BYTES)
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            require_memory(2 * size, str(path), "Use fewer or smaller states.")
            return {
                name.removesuffix(".npy").lower(): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an .npz file of plain arrays ({error}). Write it with "
            "numpy.savez(path, inputs=..., outputs=...), from arrays of numbers."
        ) from None


def read_training_set(path: str | Path, target: Any = None) -> TrainingSet:
    """Read an `.npz` training set. With a target, `inputs` is all that it needs to hold."""
    arrays = read_arrays(path)
    try:
        data = from_arrays(arrays, target)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if data.target is not None and (loss := data.loss_of(data.target)) > _OTHER_TARGET_LOSS:
        notify(
            f"The target does not make the outputs in {path}: its loss on them is {loss:.2g}. "
            "Check that they belong together, and the qubit order."
        )
    return data


def _read_text(file: Path) -> str:
    # Other encodings differ only in comments and titles, where a replaced letter does no harm.
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{file} is UTF-16 or not text at all. Save it as UTF-8 text.")
    return text


def _unknown_kind(path: str | Path, what: str, suffixes: tuple[str, ...]) -> InputError:
    return InputError(
        f"{path}: the file name of {what} must end in one of {', '.join(suffixes)}. "
        "Save it in one of these formats."
    )
