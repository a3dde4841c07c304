"""A dissipative network's files: users' pairs, and its run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, read_pairs
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.storage.folders import open_folder
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.files import is_whole, update_text, write_arrays
from qnfl_qiskit.training.run_folder import stored_target
from qnfl_qiskit.widths import has_circuit

KIND = "dqnn"

_REFERENCE = "reference_qubits"
# An exact run measures nothing, and format 1 had no place to say so.
_NOTHING_MEASURED = {
    **dict.fromkeys(["measured_cost", "measured_cost_stderr", "overlap", "device"]),
    **{"shots": 0, "jobs": 0, "qpu_seconds": 0.0},
}


def read_pairs_file(path: str | Path, widths: Sequence[int] | None) -> tuple[Pairs, float]:
    """Read an `.npz` of `inputs` and `outputs`; return them and the loss that rounding leaves.

    With `system_qubits` it is a training set, whose further qubits are a reference.
    """
    arrays = read_arrays(path)
    if "system_qubits" in arrays:
        return read_pairs(TrainingSet.load(path), None, widths, f"{path}: ")
    if arrays.keys() - {_REFERENCE} != set(Pairs._fields):
        raise InputError(
            f"{path} must hold the two arrays 'inputs' and 'outputs', but holds {sorted(arrays)}. "
            "Write it with numpy.savez(path, inputs=..., outputs=...), and validation pairs to a "
            "file of their own."
        )
    references = check_count(_REFERENCE, arrays.get(_REFERENCE, np.array(0)).tolist(), minimum=0)
    return read_pairs(arrays["inputs"], arrays["outputs"], widths, f"{path}: ", references)


def save_pairs(folder: Path, **named: Pairs | None) -> None:
    for name, pairs in named.items():
        if pairs is not None and not is_whole(folder / f"{name}.npz", read_arrays):
            references = {_REFERENCE: pairs.reference_qubits} if pairs.reference_qubits else {}
            write_arrays(folder / f"{name}.npz", **pairs._asdict(), **references)


def save_fit(manifest: Manifest, fit: Fit) -> None:
    network = fit.network
    write_arrays(manifest.folder / "network.npz", widths=network.widths, angles=network.angles)
    save_circuit(manifest.folder, network)
    if fit.kept_counts is not None:
        fit.kept_counts.save(manifest.folder)
    histories = {"history": fit.history, "validation_history": fit.validation_history}
    manifest.record({**fit.as_dict(), **histories})
    fit.folder = manifest.folder


def save_circuit(folder: Path, network: Network) -> None:
    if has_circuit(network.widths):
        update_text(folder / "circuit.qasm", to_qasm3(network.circuit()))


def load_fit(folder: str | Path) -> Fit:
    """Return the network that `train` saved in a folder."""
    manifest = open_folder(folder)
    if manifest.kind != KIND:
        raise InputError(f"{folder} holds a {manifest.kind}, not a dissipative network.")
    is_exact = not manifest.finished_results().get("shots")
    path, widths = manifest.folder, manifest.settings.get("widths", ())
    pairs: dict[str, Any] = {"validation": None}
    for name in ["training", *["validation"] * bool(manifest.settings.get("validation"))]:
        pairs[name] = read_pairs_file(path / f"{name}.npz", widths)[0]
    fit = manifest.restore(
        Fit,
        network=Network.from_angles(widths, read_arrays(path / "network.npz").get("angles", ())),
        target=stored_target(path),
        kept_counts=None,
        **pairs,
        **(_NOTHING_MEASURED if is_exact else {}),
    )
    return replace(fit, **pairs)  # checking has rebuilt them as bare tuples, without a reference
