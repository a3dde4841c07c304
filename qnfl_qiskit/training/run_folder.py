"""A training's files in its run folder."""

from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import PauliEvolutionGate

from qnfl_qiskit.backends.kept import COUNTS_FILE, KeptCounts
from qnfl_qiskit.circuits.lowering import LoweredCircuit, lower
from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.data.io.circuit_files import parse_stored, survives_qpy, write_qpy
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.data.training_set import TrainingSet, target_of
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.files import is_whole, read_array, update_text, write_array
from qnfl_qiskit.training.chain_result import result_type
from qnfl_qiskit.training.result import TrainingResult

KIND = "training"


def save_problem(folder: Path, problem: CircuitProblem) -> None:
    """Write what is known before training, unless it is there and whole."""
    save_data(folder, problem.data)
    save_ansatz(folder, problem.ansatz)
    if target := target_of(problem.data):
        save_target(folder, *target)
    if problem.validation is not None:  # like the target, it only judges the run
        problem.validation.save(folder / "validation.npz")


def save_data(folder: Path, data: TrainingSet) -> None:
    if not is_whole(folder / "data.npz", read_arrays):
        data.save(folder / "data.npz")


def save_ansatz(folder: Path, ansatz: LoweredCircuit) -> None:
    if not is_whole(folder / "ansatz.qpy", _stored_circuit):
        circuit = ansatz.circuit
        if not survives_qpy(circuit):
            circuit = flattened(circuit, keep=CircuitInstruction.is_standard_gate)
        write_qpy(folder / "ansatz.qpy", circuit)


def stored_ansatz(folder: Path) -> LoweredCircuit:
    return lower(_stored_circuit(folder / "ansatz.qpy"))


def stored_data(folder: Path) -> TrainingSet:
    return _with_stored_target(TrainingSet.load(folder / "data.npz"), folder)


def save_result(manifest: Manifest, result: TrainingResult) -> None:
    write_array(manifest.folder / "parameters.npy", result.parameters)
    if result.keeps_unitary:
        write_array(manifest.folder / "unitary.npy", result.unitary)
    _save_circuit(manifest.folder, result)
    if result.counts is not None:
        result.counts.save(manifest.folder)
    manifest.record(result.as_record())
    result.folder = manifest.folder


def load_training(manifest: Manifest) -> TrainingResult:
    """Read a finished run, whole."""
    manifest.finished_results()
    data = stored_data(manifest.folder)
    ansatz = stored_ansatz(manifest.folder)
    shape = manifest.settings.get("layers"), manifest.settings.get("topology")
    return _stored_result(
        manifest, problem_type(data)(data, ansatz, *shape, _validation(manifest.folder))
    )


def mended_result(manifest: Manifest, problem: CircuitProblem) -> TrainingResult | None:
    """Read a finished run of this problem, and write again what is damaged or out of date."""
    folder = manifest.folder
    if not is_whole(folder / "parameters.npy", read_array):
        return None
    counts = folder / COUNTS_FILE
    if counts.exists() and not is_whole(counts, lambda _: KeptCounts.load(folder)):
        return None
    if target_of(problem.data) is None:
        problem.data = _with_stored_target(problem.data, folder)
    problem.validation = problem.validation or _validation(folder)
    result = _stored_result(manifest, problem)
    if result.keeps_unitary and not is_whole(folder / "unitary.npy", read_array):
        write_array(folder / "unitary.npy", result.unitary)
    _save_circuit(folder, result)
    recorded = manifest.finished_results()
    for name in ("risk", "validation_loss"):
        now, before = getattr(result, name), recorded.get(name) or 0
        if now is not None and abs(now - before) > 1e-12:
            manifest.record(result.as_record())
    return result


def _validation(folder: Path) -> TrainingSet | None:
    file = folder / "validation.npz"
    return TrainingSet.load(file) if file.exists() else None


def _stored_result(manifest: Manifest, problem: CircuitProblem) -> TrainingResult:
    file = manifest.folder / "parameters.npy"
    parameters = problem.ansatz.check_parameters(read_array(file), f"The angles in {file}")
    return manifest.restore(
        result_type(problem), problem=problem, parameters=parameters, kept_counts=None
    )


def _save_circuit(folder: Path, result: TrainingResult) -> None:
    # In u and cx, since OpenQASM cannot hold every gate that a user's ansatz may.
    ansatz = result.problem.ansatz
    circuit = ansatz.shiftable.assign_parameters(ansatz.free_angles(result.parameters))
    update_text(folder / "circuit.qasm", to_qasm3(circuit))


def save_target(folder: Path, target: np.ndarray | None, circuit: QuantumCircuit | None) -> None:
    """Training never sees the target, so a run may be given another to be judged by."""
    matrix_file, circuit_file = folder / "target.npy", folder / "target.qpy"
    if target is None:  # past 12 qubits the circuit is all there is
        return write_qpy(circuit_file, _storable_target(circuit))
    stored = read_array(matrix_file) if is_whole(matrix_file, read_array) else None
    if (
        stored is None
        or stored.shape != target.shape
        or not np.allclose(stored, target, rtol=0, atol=1e-9)
    ):
        if stored is not None:
            notify(f"{folder} held another target for these pairs, and now holds this one.")
            circuit_file.unlink(missing_ok=True)
        write_array(matrix_file, target)
    if not is_whole(circuit_file, _stored_circuit):
        circuit_file.unlink(missing_ok=True)
        if circuit is not None and survives_qpy(circuit):
            write_qpy(circuit_file, circuit)


def _storable_target(circuit: QuantumCircuit) -> QuantumCircuit:
    def is_kept(step: CircuitInstruction) -> bool:
        return step.is_standard_gate() or isinstance(step.operation, PauliEvolutionGate)

    return circuit if survives_qpy(circuit) else flattened(circuit, keep=is_kept)


def stored_target(folder: Path) -> QuantumCircuit | np.ndarray | None:
    if (folder / "target.qpy").exists():
        return _stored_circuit(folder / "target.qpy")
    return read_array(folder / "target.npy") if (folder / "target.npy").exists() else None


def _with_stored_target(data: TrainingSet, folder: Path) -> TrainingSet:
    return data if (target := stored_target(folder)) is None else data.with_target(target)


def _stored_circuit(file: Path) -> QuantumCircuit:
    """Unlike a user's file, ours is read whatever its size, and with its barriers."""
    if not file.is_file():
        raise InputError(f"{file} is missing. Restore it, or train again.")
    return parse_stored(file.read_bytes(), str(file))[0]
