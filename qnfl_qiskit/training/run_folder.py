"""A training's files in its run folder."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.data.io.circuit_files import parse_qpy, survives_qpy, write_qpy
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.folders import (
    RUN_MANIFEST,
    WorkFolder,
    claim_folder,
    default_folder,
    find_folder,
)
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.files import read_array, user_path, write_array, write_text
from qnfl_qiskit.support.seeds import Seed
from qnfl_qiskit.training.choices import Model
from qnfl_qiskit.training.result import TrainingResult

KIND = "training"

_IN_FILES = ("data", "model", "parameters", "folder")
_PROBLEM_FILES = ("ansatz.qpy", "data.npz", "target.npy", "target.qpy")


@contextmanager
def claim_run(
    path: str | Path, kind: str, settings: Mapping[str, Any], seed: Seed
) -> Iterator[WorkFolder]:
    """Claim the folder, and free it again if new work is refused or given up before any job.

    Otherwise it would turn away the corrected command, say with a smaller budget, as other work.
    """
    is_new = not (user_path(path) / RUN_MANIFEST).exists()
    with claim_folder(path, kind, settings, seed) as folder:
        try:
            yield folder
        except (InputError, RunError, KeyboardInterrupt):
            from qnfl_qiskit.backends.hardware.journal import Journal

            is_bare = folder.results is None and not (folder.path / "parameters.npy").exists()
            if is_new and is_bare and not (journal := Journal(folder.path)).records:
                shutil.rmtree(journal.path, ignore_errors=True)
                for name in (*_PROBLEM_FILES, RUN_MANIFEST):
                    (folder.path / name).unlink(missing_ok=True)
            raise


def paid_folder(kind: str, settings: Mapping[str, Any], seed: int | None) -> Path:
    """Name a folder from the settings. Giving the seed that a run drew finds that run again."""
    unseeded = default_folder(kind, {**settings, "seed": None})
    if (earlier := find_folder(unseeded)) is not None and earlier.seed == seed:
        return unseeded
    return default_folder(kind, {**settings, "seed": seed})


def problem_settings(data: TrainingSet, model: Model) -> dict[str, object]:
    """What tells this data and ansatz from others in a folder's settings."""
    return {
        "qubits": data.system_qubits,
        "samples": len(data),
        "data": fingerprint(data.input_matrices, data.output_matrices),
        "precision": float(f"{data.precision:.2g}"),
        "layers": model.layers,
        "topology": model.topology,
        "ansatz": model.ansatz.identity,
    }


def save_problem(folder: WorkFolder, data: TrainingSet, model: Model) -> None:
    """Write what is known before training, unless an earlier start of this run has."""
    if (folder.path / "ansatz.qpy").exists():
        return
    data.save(folder.path / "data.npz")
    if data.target is not None:
        write_array(folder.path / "target.npy", data.target)
    if data.target_circuit is not None and survives_qpy(data.target_circuit):
        write_qpy(folder.path / "target.qpy", data.target_circuit)
    ansatz = model.ansatz.circuit
    if not survives_qpy(ansatz):
        ansatz = flattened(ansatz, keep=CircuitInstruction.is_standard_gate)
    write_qpy(folder.path / "ansatz.qpy", ansatz)


def save_result(folder: WorkFolder, result: TrainingResult) -> None:
    write_array(folder.path / "parameters.npy", result.parameters)
    write_array(folder.path / "unitary.npy", result.unitary)
    # In u and cx, since OpenQASM cannot hold every gate that a user's ansatz may.
    ansatz = result.model.ansatz
    circuit = ansatz.shiftable.assign_parameters(ansatz.free_angles(result.parameters))
    write_text(folder.path / "circuit.qasm", to_qasm3(circuit))
    results = {**result.as_dict(), "history": result.history}
    del results["folder"]
    folder.record(results)
    result.folder = folder.path


def load_training(folder: WorkFolder) -> TrainingResult:
    """Read a finished run, whole."""
    results = folder.finished_results()
    data = TrainingSet.load(folder.path / "data.npz")
    if (folder.path / "target.qpy").exists():
        data = data.with_target(_stored_circuit(folder.path / "target.qpy"))
    elif (folder.path / "target.npy").exists():
        data = data.with_target(read_array(folder.path / "target.npy"))
    ansatz = lower(_stored_circuit(folder.path / "ansatz.qpy"))
    model = Model(ansatz, results["layers"], results["topology"])
    return stored_result(folder, data, model)


def stored_result(folder: WorkFolder, data: TrainingSet, model: Model) -> TrainingResult:
    """Read the results of a finished run whose data and ansatz are at hand."""
    results = folder.finished_results()
    names = [field.name for field in fields(TrainingResult) if field.name not in _IN_FILES]
    stored = {name: results[name] for name in names}
    stored["stop_reason"] = StopReason(stored["stop_reason"])
    file = folder.path / "parameters.npy"
    parameters = model.ansatz.check_parameters(read_array(file), f"The angles in {file}")
    return TrainingResult(
        data=data, model=model, parameters=parameters, folder=folder.path, **stored
    )


def _stored_circuit(file: Path) -> QuantumCircuit:
    """Unlike a user's file, ours is read whatever its size, and with its barriers."""
    if not file.is_file():
        raise InputError(f"{file} is missing. Restore it, or train again.")
    return parse_qpy(file.read_bytes(), str(file))[0]
