"""A study's own targets, training sets and ansatzes: their names, and its folder's copies."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qnfl_qiskit.channels import as_channel_target, choi_matrix, target_qubits
from qnfl_qiskit.circuits.ansatz import lower_ansatz
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.packing import lower_initial
from qnfl_qiskit.data.chain.line_circuit import LineCircuit
from qnfl_qiskit.data.io.files import read_arrays, read_circuit, read_target
from qnfl_qiskit.data.training_set import TrainingSet, check_training_set, target_of
from qnfl_qiskit.grid import FIXED, HAAR
from qnfl_qiskit.storage.identity import digest, fingerprint
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import read_array, user_path, write_array
from qnfl_qiskit.support.limits import is_wide
from qnfl_qiskit.training import run_folder

Label = tuple[str, str | None]
"""A grid key and its value. The one target of a whole study has the value None."""

WHOLE_TARGET: Label = ("target", None)


class Source(NamedTuple):
    """It holds a target, pairs, bare inputs, or an ansatz or initial circuit. Pairs may have a
    target too.
    """

    name: str
    qubits: int | None
    target: tuple[Any, Any] | None = None
    pairs: TrainingSet | None = None
    inputs: np.ndarray | None = None
    ansatz: LoweredCircuit | None = None

    @property
    def digest(self) -> str:
        if is_wide(self.qubits or 0) and (self.target or self.pairs):
            target = self.target and LineCircuit(self.target[1], "The target").fingerprint
            return digest([target, self.pairs and self.pairs.fingerprint])
        arrays = [] if self.target is None else [self.target[0]]
        if arrays and arrays[0].ndim == 3:  # many Kraus operators give one channel
            arrays = [choi_matrix(arrays[0])]
        if self.pairs is not None:
            arrays += self.pairs.contents
        if self.inputs is not None:
            arrays.append(self.inputs)
        return fingerprint(*arrays) if self.ansatz is None else self.ansatz.identity


def read_source(key: str, given: Any, home: Path) -> Source:
    """A file goes by its name as it was typed, and an object by its own and its content."""
    if isinstance(given, str | Path):
        return _as_source(key, _READERS[key](home / user_path(given)))._replace(name=str(given))
    source = _as_source(key, given)
    name = re.sub(r"^circuit-\d+.*", key, str(getattr(given, "name", key)))  # Qiskit's own counter
    return source._replace(name=f"{name}-{digest(source.digest, 6)}")


def keep_sources(
    manifest: Manifest, sources: Mapping[Label, Source], has_trials: Callable[[Label], bool]
) -> None:
    """Copy them into the folder. A name may change its meaning only while it has no trial."""
    records = _records(manifest)
    for label, source in sources.items():
        if label in records and records[label]["digest"] != source.digest and has_trials(label):
            raise InputError(
                f"The stored trials of the {label[0]} {source.name!r} ran with other contents. "
                "Nothing was changed. Give the new one another name, or use another folder."
            )
    for label, source in sources.items():
        record = {"name": source.name, "digest": source.digest, "qubits": source.qubits}
        records[label] = {"label": list(label), **record, "has_outputs": source.pairs is not None}
        folder = _folder(manifest, label, source.digest)
        folder.mkdir(parents=True, exist_ok=True)
        if source.target is not None:
            run_folder.save_target(folder, *source.target)
        if source.pairs is not None:
            run_folder.save_data(folder, source.pairs)
        if source.inputs is not None:
            write_array(folder / "inputs.npy", source.inputs)
        if source.ansatz is not None:
            run_folder.save_ansatz(folder, source.ansatz)
    if records != _records(manifest):
        manifest.record({"sources": list(records.values())})


def stored_sources(manifest: Manifest, point: Mapping[str, Any]) -> dict[Label, Source]:
    sources = {}
    for label, record in _records(manifest).items():
        if point[label[0]] == label[1]:
            folder = _folder(manifest, label, record["digest"])
            files = {file.name: file for file in folder.iterdir()}
            target = run_folder.stored_target(folder)
            sources[label] = Source(
                record["name"],
                record["qubits"],
                None if target is None else as_channel_target(target),
                TrainingSet.load(files["data.npz"]) if "data.npz" in files else None,
                read_array(files["inputs.npy"]) if "inputs.npy" in files else None,
                run_folder.stored_ansatz(folder) if "ansatz.qpy" in files else None,
            )
    return sources


def target_columns(manifest: Manifest, point: Mapping[str, Any]) -> dict[str, str | None]:
    name = _target_name(manifest, point)
    return {"target": point["target"] or (FIXED if name else HAAR), "target_name": name}


def _target_name(manifest: Manifest, point: Mapping[str, Any]) -> str | None:
    """Say what a point's trials learn; None where each draws a Haar-random target."""
    records = _records(manifest)
    if target := records.get(("target", point["target"])):
        return target["name"]
    pairs = records.get(("data", point["data"]))
    return f"behind {pairs['name']}" if pairs and pairs["has_outputs"] else None


def _read_data(path: Path) -> TrainingSet | dict[str, np.ndarray]:
    arrays = read_arrays(path)
    return arrays if "inputs" in arrays and "outputs" not in arrays else TrainingSet.load(path)


_READERS: dict[str, Callable[[Path], Any]] = {
    "target": read_target,
    "ansatz": read_circuit,
    "initial_circuit": read_circuit,
    "data": _read_data,
}


def _as_source(key: str, content: Any) -> Source:
    if key == "target":
        matrix, circuit = target = as_channel_target(content)
        return Source(key, target_qubits(matrix if circuit is None else circuit), target)
    if key in ("ansatz", "initial_circuit"):
        ansatz = lower_ansatz(content) if key == "ansatz" else lower_initial(content)
        return Source(key, ansatz.num_qubits, ansatz=ansatz)
    if isinstance(content, dict) and "inputs" in content:
        stated = content.get("system_qubits")
        return Source(key, stated and int(stated.item()), inputs=np.asarray(content["inputs"]))
    pairs = check_training_set(key, content)
    return Source(key, pairs.system_qubits, target_of(pairs), pairs)


def _records(manifest: Manifest) -> dict[Label, dict[str, Any]]:
    return {tuple(each["label"]): each for each in (manifest.results or {}).get("sources", [])}


def _folder(manifest: Manifest, label: Label, digest: str) -> Path:
    return manifest.folder if label == WHOLE_TARGET else manifest.folder / "sources" / digest
