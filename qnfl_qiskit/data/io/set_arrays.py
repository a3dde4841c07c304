"""A training set as the named arrays of its `.npz` file."""

from __future__ import annotations

import io
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qnfl_qiskit.data.io.circuit_files import parse_stored, survives_qpy
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.files import atomic_file, user_path

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class SetArrays(NamedTuple):
    """What a file holds, or None. `circuits` has a place for each input, then each output."""

    inputs: np.ndarray
    outputs: np.ndarray | None
    system_qubits: int | None
    precision: float | None
    loss_floor: float | None
    circuits: tuple[QuantumCircuit | None, ...]
    noise: float | None = None


def write_set(path: str | Path, content: SetArrays) -> None:
    arrays = {name: each for name, each in content._asdict().items() if each is not None}
    circuits = arrays.pop("circuits")
    has_circuit = [circuit is not None and survives_qpy(circuit) for circuit in circuits]
    if any(has_circuit):
        from qiskit import qpy

        stored = io.BytesIO()
        qpy.dump(list(compress(circuits, has_circuit)), stored)
        arrays["circuits"] = np.frombuffer(stored.getvalue(), np.uint8)
        arrays["has_circuit"] = np.array(has_circuit)
    with atomic_file(user_path(path)) as file:
        np.savez(file, **arrays)


def parse_set(arrays: dict[str, np.ndarray], has_target: bool) -> SetArrays:
    needed = SetArrays._fields[: 1 if has_target else 3]
    if missing := [name for name in needed if name not in arrays]:
        raise InputError(
            f"It has no {' and no '.join(missing)}, only: {', '.join(arrays) or 'nothing'}. Write "
            "it with numpy.savez(path, inputs=..., outputs=..., system_qubits=...). "
            "With a target, inputs is enough."
        )
    if unknown := [name for name in arrays if name not in (*SetArrays._fields, "has_circuit")]:
        notify(f"A training set has no use for {', '.join(unknown)}, which is left out.")
    return SetArrays(
        arrays["inputs"],
        arrays.get("outputs"),
        _number(arrays, "system_qubits"),
        _number(arrays, "precision"),
        _number(arrays, "loss_floor"),
        _circuits(arrays) if "circuits" in arrays else (),
        _number(arrays, "noise"),
    )


def _number(arrays: dict[str, np.ndarray], name: str) -> Any:
    if name not in arrays:
        return None
    if arrays[name].size != 1:
        raise InputError(f"{name} must be one number, but has shape {arrays[name].shape}.")
    value = arrays[name].item()
    # MATLAB and many scripts store whole numbers as floats.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _circuits(arrays: dict[str, np.ndarray]) -> tuple[QuantumCircuit | None, ...]:
    stored = parse_stored(arrays["circuits"].tobytes(), "circuits")
    has_circuit = arrays.get("has_circuit", np.empty(0))
    samples = len(np.atleast_2d(arrays["inputs"]))
    if has_circuit.shape != (2 * samples,) or np.count_nonzero(has_circuit) != len(stored):
        raise InputError(
            "Its circuits do not match its states. Save it without circuits and has_circuit."
        )
    remaining = iter(stored)
    return tuple(next(remaining) if present else None for present in has_circuit)
