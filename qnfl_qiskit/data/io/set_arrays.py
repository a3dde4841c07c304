"""A training set as the named arrays of its `.npz` file."""

import io
from itertools import compress
from typing import Any

import numpy as np

from qnfl_qiskit.data.io.circuit_files import parse_qpy, survives_qpy
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.errors import InputError, check_nonnegative, notify

_NAMES = (
    "inputs",
    "outputs",
    "system_qubits",
    "precision",
    "loss_floor",
    "circuits",
    "has_circuit",
)


def to_arrays(data: TrainingSet) -> dict[str, Any]:
    arrays = {
        "inputs": data.input_matrices.mT.reshape(len(data), -1),
        "outputs": data.output_matrices.mT.reshape(len(data), -1),
        "system_qubits": data.system_qubits,
        "precision": data.precision,
        "loss_floor": data.loss_floor,
    }
    circuits = [*data.input_circuits, *data.output_circuits]
    has_circuit = [circuit is not None and survives_qpy(circuit) for circuit in circuits]
    if any(has_circuit):
        from qiskit import qpy

        content = io.BytesIO()
        qpy.dump(list(compress(circuits, has_circuit)), content)
        arrays["circuits"] = np.frombuffer(content.getvalue(), np.uint8)
        arrays["has_circuit"] = np.array(has_circuit)
    return arrays


def from_arrays(arrays: dict[str, np.ndarray], target: Any) -> TrainingSet:
    needed = _NAMES[:3] if target is None else _NAMES[:1]
    if missing := [name for name in needed if name not in arrays]:
        raise InputError(
            f"It has no {' and no '.join(missing)}, only: {', '.join(arrays) or 'nothing'}. Write "
            "it with numpy.savez(path, inputs=..., outputs=..., system_qubits=...). "
            "With a target, inputs is enough."
        )
    if unknown := [name for name in arrays if name not in _NAMES]:
        notify(f"A training set has no use for {', '.join(unknown)}, which is left out.")
    qubits, precision = _number(arrays, "system_qubits"), _number(arrays, "precision")
    if "outputs" not in arrays:
        data = TrainingSet.from_target(target, arrays["inputs"], precision)
        if qubits not in (None, data.system_qubits):
            raise InputError(
                f"system_qubits is {qubits}, but the target acts on {data.system_qubits}. "
                "Check that they belong together."
            )
        return data
    if qubits is None:
        qubits = getattr(target, "num_qubits", None) or len(target).bit_length() - 1
    data = TrainingSet(arrays["inputs"], arrays["outputs"], qubits, precision)
    if "loss_floor" in arrays:
        data.loss_floor = check_nonnegative("loss_floor", _number(arrays, "loss_floor"))
    if "circuits" in arrays:
        _restore_circuits(data, arrays)
    return data if target is None else data.with_target(target)


def _number(arrays: dict[str, np.ndarray], name: str) -> Any:
    if name not in arrays:
        return None
    if arrays[name].size != 1:
        raise InputError(f"{name} must be one number, but has shape {arrays[name].shape}.")
    value = arrays[name].item()
    # MATLAB and many scripts store whole numbers as floats.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _restore_circuits(data: TrainingSet, arrays: dict[str, np.ndarray]) -> None:
    stored = parse_qpy(arrays["circuits"].tobytes(), "circuits")
    has_circuit = arrays.get("has_circuit", np.empty(0))
    if has_circuit.shape != (2 * len(data),) or np.count_nonzero(has_circuit) != len(stored):
        raise InputError(
            "Its circuits do not match its states. Save it without circuits and has_circuit."
        )
    remaining = iter(stored)
    circuits = tuple(next(remaining) if present else None for present in has_circuit)
    data.input_circuits, data.output_circuits = circuits[: len(data)], circuits[len(data) :]
