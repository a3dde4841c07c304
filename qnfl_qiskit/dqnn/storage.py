"""A dissipative network's files: users' pairs, and its run folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, read_pairs
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.folders import WorkFolder
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import atomic_file, write_text

KIND = "dqnn"

# Wider layers take seconds to synthesize, and their circuits are far beyond any device.
_MAX_WIDTH_FOR_QASM = 4
_RECORDED = ("optimizer", "tol", "uncertainty", "evaluations", "seconds")
_HISTORIES = ("history", "validation_history")


def read_pairs_file(path: str | Path, widths: Sequence[int] | None) -> tuple[Pairs, float]:
    """Read an `.npz` of `inputs` and `outputs`; return them and the loss that rounding leaves."""
    arrays = read_arrays(path)
    if arrays.keys() != set(Pairs._fields):
        raise InputError(
            f"{path} must hold the two arrays 'inputs' and 'outputs', but holds {sorted(arrays)}. "
            "Write it with numpy.savez(path, inputs=..., outputs=...), and validation pairs to a "
            "file of their own."
        )
    return read_pairs(arrays["inputs"], arrays["outputs"], widths, f"{path}: ")


def save_fit(folder: WorkFolder, fit: Fit) -> None:
    for name, pairs in {"training": fit.training, "validation": fit.validation}.items():
        if pairs is not None:
            with atomic_file(folder.path / f"{name}.npz") as file:
                np.savez(file, inputs=pairs.inputs, outputs=pairs.outputs)
    with atomic_file(folder.path / "network.npz") as file:
        np.savez(file, widths=fit.network.widths, angles=fit.network.angles)
    if max(fit.network.widths[:-1]) <= _MAX_WIDTH_FOR_QASM:
        write_text(folder.path / "circuit.qasm", to_qasm3(fit.network.circuit()))
    results = {**fit.as_dict(), **{name: getattr(fit, name) for name in _HISTORIES}}
    del results["folder"]
    folder.record(results)
    fit.folder = folder.path


def load_fit(folder: WorkFolder) -> Fit:
    """Read a run of `train`. Users reach this through `qnfl.load_result`."""
    results = folder.finished_results()
    widths = folder.settings["widths"]
    angles = read_arrays(folder.path / "network.npz").get("angles", ())
    validation = None
    if results["validation_pairs"]:
        validation, _ = read_pairs_file(folder.path / "validation.npz", widths)
    return Fit(
        network=Network.from_angles(widths, angles),
        training=read_pairs_file(folder.path / "training.npz", widths)[0],
        validation=validation,
        seed=folder.seed,
        stop_reason=StopReason(results["stop_reason"]),
        folder=folder.path,
        **{name: results[name] for name in _RECORDED + _HISTORIES},
    )
