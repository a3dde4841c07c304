"""The result of `shorten`, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.compiling.search.gates import Gates
from qnfl_qiskit.data.io.circuit_files import write_qpy
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.display import counted, format_number
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.files import is_whole, update_text, write_arrays
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.run_folder import save_result, stored_data

KIND = "shortening"

_LISTED_POINTS = 20


@dataclass(kw_only=True, repr=False, eq=False)
class ShortResult(TrainingResult):
    """The shortest circuit that a search found, and the best it found with fewer CNOTs.

    Attributes:
        coupling: The topology's name, or its edges.
        device, device_errors: The backend that was given, and for each point of the front the
            estimated error with that device's gate noise.
        history: The errors of the front.
        evaluations: The search's moves.
    """

    points: list[Any]
    coupling: str
    device: str | None
    device_errors: list[float]

    @property
    def front(self) -> list[tuple[int, float]]:
        """CNOTs and the least error found with so few: the infidelity on the inputs' span."""
        return [(point.cnots, point.error) for point in self.points]

    @property
    def best_on_device(self) -> int | None:
        """The CNOTs of the point that errs least on the device, if one was given."""
        return self.points[np.argmin(self.device_errors)].cnots if self.device_errors else None

    def at(self, cnots: int) -> "ShortResult":
        """Return the front's best circuit with at most this many CNOTs, as a result of its own."""
        if cnots is None:
            raise InputError("Give a count of CNOTs. For best_on_device, give shorten a backend.")
        fitting = [point for point in self.points if point.cnots <= check_count("cnots", cnots, 0)]
        return replace(self, **fields_at(fitting[-1], self.data, self.tol), folder=None, remarks=[])

    def as_dict(self) -> dict[str, Any]:
        names = "front", "coupling", "device", "device_errors", "best_on_device"
        return super().as_dict() | {name: getattr(self, name) for name in names}

    def _title(self) -> str:
        verdict = "within" if self.converged else "NOT within"
        return f"{counted(self.cnots, 'CNOT')} on {self.coupling}, {verdict} {self.tol:g}"

    def _rows(self) -> Sequence[Sequence[str]]:
        stride, best = 1 + len(self.points) // _LISTED_POINTS, self.best_on_device
        rows = [["CNOTs", "error", f"on {self.device}" if self.device else "", ""]]
        for index, (cnots, error) in enumerate(self.front):
            marks = ["this circuit"] * (cnots == self.cnots) + ["best on the device"] * (
                cnots == best
            )
            if marks or index % stride == 0:
                noisy = format_number(self.device_errors[index]) if self.device else ""
                rows.append([str(cnots), format_number(error), noisy, ", ".join(marks)])
        return [row if self.device else row[:2] + row[3:] for row in rows]

    def _notes(self) -> Sequence[str]:
        known, dimension = self.data.geometry.known_dimension, self.data.dimension
        notes = list(self.remarks)
        if known < dimension or len(self.data.geometry.cluster_dimensions) > 1:
            notes.append(
                f"The pairs span {known} of {dimension} dimensions, in "
                f"{counted(len(self.data.geometry.cluster_dimensions), 'cluster')}, so they leave "
                f"part of the target open, and the error does not count that part."
            )
        if self.risk is not None:
            notes.append(f"This circuit's risk against the target is {format_number(self.risk)}.")
        saved = "" if self.folder is None else f" Saved in {self.folder}"
        cost = f"{counted(self.evaluations, 'move')} in {self.seconds:.3g} s"
        return [*notes, f"{cost}, with seed {self.seed}.{saved}"]


def fields_at(point: Gates, data: TrainingSet, tol: float) -> dict[str, Any]:
    """Return what a result says of its own circuit."""
    problem = problem_type(data)(data, point.ansatz())
    return {
        "problem": problem,
        "parameters": point.angles,
        "loss": problem.exact().value(point.angles),
        "converged": bool(point.error <= tol),
    }


def save_short(manifest: Manifest, result: ShortResult) -> None:
    folder, points = manifest.folder, result.points
    write_arrays(
        folder / "front.npz",
        cnots=[point.cnots for point in points],
        errors=[point.error for point in points],
        phases=[point.phase for point in points],
        pairs=np.concatenate([point.pairs for point in points]),
        angles=np.concatenate([point.angles for point in points]),
    )
    (folder / "front").mkdir(exist_ok=True)
    files = {folder / "front" / f"cnots-{point.cnots}.qasm": point for point in points}
    for file, point in files.items():
        update_text(file, to_qasm3(point.circuit()))
    for outdated in set(folder.glob("front/cnots-*.qasm")) - set(files):
        outdated.unlink()
    write_qpy(folder / "ansatz.qpy", result.ansatz)
    save_result(manifest, result)


def load_short(manifest: Manifest) -> ShortResult:
    folder, tol = manifest.folder, manifest.finished_results().get("tol", 0)
    data = stored_data(folder)
    points = _read_front(folder / "front.npz", data.system_qubits)
    return manifest.restore(
        ShortResult, points=points, kept_counts=None, **fields_at(points[-1], data, tol)
    )


def stored_front(folder: Path, qubits: int) -> list[Gates]:
    """Return the front of an earlier search, which outlives the loss of its checkpoint."""
    file = folder / "front.npz"
    return _read_front(file, qubits) if is_whole(file, lambda _: _read_front(file, qubits)) else []


def _read_front(file: Path, qubits: int) -> list[Gates]:
    arrays = read_arrays(file)
    try:
        cnots = arrays["cnots"]
        pairs = np.split(arrays["pairs"], cnots.cumsum()[:-1])
        angles = np.split(arrays["angles"], (3 * qubits + 6 * cnots).cumsum()[:-1])
        errors, phases = arrays["errors"].tolist(), arrays["phases"].tolist()
        return [Gates(*each) for each in zip(pairs, angles, errors, phases, strict=True)]
    except (KeyError, ValueError):
        raise InputError(
            f"{file} is damaged. Repeat the run's command to write it again."
        ) from None
