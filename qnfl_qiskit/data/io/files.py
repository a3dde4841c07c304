"""Users' targets, circuits and arrays, from files."""

from __future__ import annotations

import os
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qnfl_qiskit.channels import as_kraus
from qnfl_qiskit.data.io.circuit_files import parse_qpy
from qnfl_qiskit.data.io.text import read_text
from qnfl_qiskit.data.io.text_matrix import parse_matrix
from qnfl_qiskit.layouts import KEEP_LAYOUT
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import read_array, user_path
from qnfl_qiskit.support.limits import is_wide, require_file, require_memory
from qnfl_qiskit.unitaries import as_unitary, bare_gates, check_target_circuit

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_CIRCUIT_BYTES = 100_000_000
MAX_MATRIX_BYTES = 300_000_000
MAX_ARCHIVE_BYTES = 8_000_000_000

CIRCUIT_SUFFIXES = (".qasm", ".qasm2", ".qasm3", ".qpy")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".unitary")
_DAMAGE = (ValueError, EOFError, MemoryError, SyntaxError, zipfile.BadZipFile, zlib.error)


def read_target(path: str | Path) -> np.ndarray | QuantumCircuit:
    """Read a unitary from `.npy`, `.mat`, a text matrix, OpenQASM 2 or 3, or `.qpy`.

    An `.npy` file may also hold a channel, as its Kraus operators along the first axis.
    """
    suffix = _suffix(path, "a target", (".npy", ".mat", *TEXT_SUFFIXES, *CIRCUIT_SUFFIXES))
    if suffix in CIRCUIT_SUFFIXES:
        circuit = read_circuit(path)
        check_target_circuit(circuit, str(path))
        used = len({qubit for step in circuit.data for qubit in step.qubits})
        if is_wide(circuit.num_qubits) and not is_wide(used):
            raise InputError(
                f"{path} has {circuit.num_qubits} qubits, and uses only {used}. Leave out the "
                f"others. {KEEP_LAYOUT}"
            )
        return circuit
    if suffix == ".npy":
        matrix = read_array(require_file(path, MAX_MATRIX_BYTES))
        if matrix.ndim == 3:
            return as_kraus(matrix, str(path))
    elif suffix == ".mat":
        matrix = _matlab_matrix(require_file(path, MAX_MATRIX_BYTES))
    else:
        matrix = parse_matrix(read_text(path), str(path))
    return as_unitary(matrix, str(path))


def read_circuit(path: str | Path) -> QuantumCircuit:
    """Read the gates of an OpenQASM 2 or 3 or `.qpy` file, without measurements or layout."""
    if _suffix(path, "a circuit", CIRCUIT_SUFFIXES) != ".qpy":
        from qnfl_qiskit.data.io.qasm.source import read_qasm

        return bare_gates(read_qasm(user_path(path)), str(path))
    circuits = parse_qpy(require_file(path, MAX_CIRCUIT_BYTES).read_bytes(), str(path))
    if len(circuits) != 1:
        raise InputError(f"{path} holds {len(circuits)} circuits. Save just the one to use.")
    return bare_gates(circuits[0], str(path))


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


def _matlab_matrix(file: Path) -> np.ndarray:
    """Return the one square matrix among a file's variables."""
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError
    from scipy.sparse import issparse

    try:
        shapes = {name: shape for name, shape, _ in whosmat(file)}
        squares = [name for name, shape in shapes.items() if shape == (max(2, *shape),) * 2]
        if len(squares) != 1:
            raise InputError(
                f"{file} must hold one square matrix, and holds {shapes or 'nothing'}. "
                "Save the target alone, with save('target.mat', 'U')."
            )
        require_memory(64 * shapes[squares[0]][0] ** 2, str(file), "Use fewer qubits.")
        matrix = loadmat(file, variable_names=squares)[squares[0]]
    except InputError:
        raise
    except (*_DAMAGE, MatReadError, NotImplementedError, OSError, LookupError, TypeError):
        raise InputError(
            f"{file} is damaged, or not a MATLAB file of version 7 or earlier. "
            "Save it with save('target.mat', 'U', '-v7'), or name it .txt if it is text."
        ) from None
    return matrix.toarray() if issparse(matrix) else matrix


def _suffix(path: str | Path, what: str, suffixes: tuple[str, ...]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the name of one file as {what}, not a {type(path).__name__}.")
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise InputError(
            f"{path}: the file name of {what} must end in one of {', '.join(suffixes)}. "
            "Save it in one of these formats."
        )
    return suffix
