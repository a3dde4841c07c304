"""The three experiments of Mandl et al. on a device, in shared jobs, and without noise."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.backend import Backend, Exact
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.work import Confirm, Wallet
from qnfl_qiskit.grid import Row
from qnfl_qiskit.papers.mandl import FIGURES, experiment_grids, place_in_paper
from qnfl_qiskit.plots.device_paper import is_unresolved
from qnfl_qiskit.studies.definition import MAX_TRIALS, read_study
from qnfl_qiskit.studies.drawing import ON_DEVICE, draw_study
from qnfl_qiskit.studies.rehearsal import device_jobs
from qnfl_qiskit.studies.result import READING, StudyResult, statistics_cells, total
from qnfl_qiskit.studies.sweep import run_study
from qnfl_qiskit.studies.tables import MATCH_DISTANCE
from qnfl_qiskit.support.display import counted, device_time, format_number
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.seeds import Seed

QUBITS, MAX_QUBITS, REPETITIONS = 2, 3, 20
SHOT_RISK = 0.02
"""How far shots and noise may move a mean risk that still matches."""


def device_study(backend: Backend, qubits: int, repetitions: int, **keys: Any) -> dict[str, Any]:
    """Return the experiments on the backend and on `exact`, which meets the same data."""
    return {
        "qubits": qubits,
        "backend": [backend, Exact("exact")],
        "repetitions": repetitions,
        "grids": experiment_grids(qubits),
        **{key: value for key, value in keys.items() if value is not None},
    }


def reproduce_device(
    out: str | Path,
    backend: Any = "fake_fez",
    *,
    qubits: int = QUBITS,
    repetitions: int = REPETITIONS,
    amplitudes: str = "equal",
    overlap: str | None = None,
    budget: int | None = None,
    seed: Seed = None,
    workers: int | None = None,
    backends: str | Path | None = None,
    max_qpu_seconds: float | None = None,
    max_shots: int | None = None,
    confirm: Confirm | None = None,
    progress: bool | None = None,
) -> "DeviceReproduction":
    """Run the paper's three experiments on a device, and draw them and the chip into `out`.

    A device model runs the jobs that the device would, at no cost. `amplitudes`, `overlap` and
    each trial's `budget` are as in `train`, and the other options as in `sweep`.
    """
    began = time.perf_counter()
    qubits = check_count("qubits", qubits, QUBITS, MAX_QUBITS)
    repetitions = check_count("repetitions", repetitions, maximum=MAX_TRIALS)
    device = resolve_backend(backend, backends)
    if not device.takes_shots:
        raise InputError(
            f"The backend {device.name!r} takes no shots. Use a device model such as fake_fez, "
            "or ibm. For the exact result alone, run qnfl reproduce."
        )
    keys = {"amplitudes": amplitudes, "overlap": overlap, "budget": budget}
    study = read_study({**device_study(device, qubits, repetitions, **keys), "seed": seed})
    chosen = {key: study.grids[0].values[key][0] for key in keys}
    settings = ", ".join(f"{key} {value}" for key, value in chosen.items() if value is not None)
    result = run_study(
        study,
        out,
        workers=workers,
        scheduler=None,
        progress=progress,
        wallet=Wallet(max_qpu_seconds, confirm, max_shots),
        paper=f"{ON_DEVICE}{device.name} at {qubits} qubits, {settings}",
        rehearse=True,
    )
    result.figures = draw_study(result)
    result.seconds = time.perf_counter() - began
    return DeviceReproduction(**vars(result))


class DeviceReproduction(StudyResult):
    """`points` are those on the device, and `noiseless` those on `exact`, in the paper's order."""

    @property
    def points(self) -> list[Row]:
        return sorted((row for row in self.summary if row["total_shots"]), key=place_in_paper)

    @property
    def noiseless(self) -> list[Row]:
        return sorted((row for row in self.summary if not row["total_shots"]), key=place_in_paper)

    @property
    def jobs(self) -> int:
        """The jobs that the trials shared."""
        return device_jobs(self.folder)

    @property
    def qpu_seconds(self) -> float:
        """The device time of all trials: as charged, or on a model as estimated."""
        return total(self.points, "qpu_seconds")

    @property
    def unresolved(self) -> list[Row]:
        """The points at which the trials themselves say that their shots were too few."""
        return list(filter(is_unresolved, self.points))

    @property
    def misses(self) -> list[Row]:
        """The other points that lie too far from their expected risk."""
        return [row for row in self.points if not (is_unresolved(row) or _matches(row))]

    def as_dict(self) -> dict[str, Any]:
        verdict = {"unresolved": self.unresolved, "misses": self.misses}
        return {**super().as_dict(), "jobs": self.jobs, "qpu_seconds": self.qpu_seconds, **verdict}

    def _title(self) -> str:
        first = self.points[0]
        return (
            f"Mandl et al. at {first['qubits']} qubits on {first['backend']}: "
            f"{counted(total(self.points, 'trials'), 'training')} by {first['overlap']}"
        )

    def _rows(self) -> Sequence[Sequence[str]]:
        header = "figure rank samples trials unconverged risk noiseless expected bound"
        rows, previous = [[*header.split(), ""]], None
        noiseless = {place_in_paper(row): format_number(row["risk"]) for row in self.noiseless}
        for row in self.points:
            figure = f"{FIGURES[row['structure']]} {row['structure']}"
            *measured, expected, bound, _ = statistics_cells(row)
            verdict = "unresolved" if is_unresolved(row) else "" if _matches(row) else "miss"
            labels = "" if figure == previous else figure, str(row["rank"]), str(row["samples"])
            exact, previous = noiseless[place_in_paper(row)], figure
            rows.append([*labels, *measured, exact, expected, bound, verdict])
        return rows

    def _notes(self) -> Sequence[str]:
        points, unresolved = len(self.points), len(self.unresolved)
        notes = [
            f"{READING} The noiseless risk is that of the same targets and data on exact.",
            f"{sum(map(_matches, self.points))} of the {points} points lie within "
            f"{MATCH_DISTANCE} standard errors plus {SHOT_RISK} of their expected risk.",
        ]
        if unresolved:
            notes[-1] += (
                f" The shots cannot resolve the data at {counted(unresolved, 'point')}, where "
                "more than a tenth of the trials did not converge. A larger --budget, in another "
                "folder, resolves more."
            )
        if self.jobs:
            spent = device_time(self.qpu_seconds, self.points[0]["backend"])
            notes.append(f"The trials shared {counted(self.jobs, 'job')}, with {spent}.")
        return [*notes, self._closing()]


def _matches(row: Row) -> bool:
    """Few trials can scatter far less than perfect training does, so the larger error counts."""
    excess = abs(row["risk"] - row["expected_risk"])
    exact = excess / abs(row["distance"]) if row["distance"] else 0.0
    return excess <= MATCH_DISTANCE * max(row["risk_stderr"] or 0.0, exact) + SHOT_RISK
