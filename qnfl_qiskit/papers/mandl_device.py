"""The three experiments of Mandl et al. on a device, in shared jobs, and without noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.backend import Backend, Exact
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.work import Confirm, Wallet
from qnfl_qiskit.grid import Row, describe
from qnfl_qiskit.papers.mandl import experiment_grids, paper_table, place_in_paper
from qnfl_qiskit.studies.definition import MAX_TRIALS, read_study
from qnfl_qiskit.studies.drawing import draw_chips
from qnfl_qiskit.studies.rehearsal import device_jobs
from qnfl_qiskit.studies.result import StudyResult
from qnfl_qiskit.studies.sweep import run_study
from qnfl_qiskit.studies.tables import MATCH_DISTANCE
from qnfl_qiskit.studies.wording import READING, RISK_COLUMNS, THEORY_COLUMNS, total
from qnfl_qiskit.support.display import counted, device_time, format_number
from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.seeds import Seed

QUBITS, MAX_QUBITS, REPETITIONS = 2, 3, 20
SHOT_RISK = 0.02
"""How far shots and noise may move a mean risk that still matches."""
ON_DEVICE = "on the device "
"""How the `paper` in the manifest of such a study begins."""

_MOST_UNCONVERGED = 0.1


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
        draw_paper,
        workers=workers,
        scheduler=None,
        progress=progress,
        wallet=Wallet(max_qpu_seconds, confirm, max_shots),
        paper=f"{ON_DEVICE}{device.name} at {qubits} qubits, {settings}",
        rehearse=True,
    )
    return DeviceReproduction(**vars(result), backend=device)


def draw_paper(result: StudyResult) -> list[Path]:
    """Draw the experiments and the chip from what the folder holds, finished or not."""
    from qnfl_qiskit.plots.device_paper import experiments_figure
    from qnfl_qiskit.plots.figure import save_figures

    paper = DeviceReproduction(**vars(result))
    figure = experiments_figure([*paper.points, *paper.noiseless], paper.unresolved)
    return save_figures({"experiments": figure}, paper.folder) + draw_chips(paper.folder)


@dataclass(repr=False, eq=False)
class DeviceReproduction(StudyResult):
    """`points` are those on the device, and `noiseless` those on `exact`, in the paper's order."""

    backend: Backend | None = None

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
        """The points at which more than a tenth of the trials did not converge."""
        return list(filter(_is_unresolved, self.points))

    @property
    def misses(self) -> list[Row]:
        """The other points that lie too far from their expected risk."""
        return [row for row in self.points if not (_is_unresolved(row) or _matches(row))]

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
        noiseless = {place_in_paper(row): format_number(row["risk"]) for row in self.noiseless}
        header, *rows = paper_table(self.points, [*RISK_COLUMNS, *THEORY_COLUMNS])
        for cells, row in zip(rows, self.points, strict=True):
            verdict = "unresolved" if _is_unresolved(row) else "" if _matches(row) else "miss"
            cells += noiseless[place_in_paper(row)], verdict
        return [[*header, "noiseless", ""], *rows]

    def _notes(self) -> Sequence[str]:
        points = self.points
        notes = [
            f"{READING} The noiseless risk is that of exact training on the same targets and data.",
            f"{sum(map(_matches, points))} of the {len(points)} points lie within "
            f"{MATCH_DISTANCE} standard errors plus {SHOT_RISK} of their expected risk.",
        ]
        if self.unresolved:
            notes += self._why_unresolved()
        if self.jobs:
            device = self.replay(self._trials_at(points[0])[0], self.backend).device
            spent = device_time(self.qpu_seconds, device)
            notes.append(f"The trials shared {counted(self.jobs, 'job')}, with {spent}.")
        return [*notes, self._closing()]

    def _why_unresolved(self) -> list[str]:
        """Only a trial knows its cause, so one from the worst point speaks for all."""
        rows = self.unresolved
        worst = max(rows, key=lambda row: row["unconverged"])
        trial = next(trial for trial in self._trials_at(worst) if not trial["converged"])
        return [
            f"Too few trials converged at {counted(len(rows), 'point')}, marked unresolved: "
            f"{total(rows, 'unconverged'):,} of {total(rows, 'trials'):,} did not. One of them, "
            f"with {describe(worst, ['structure', 'rank', 'samples'])}, says why:",
            *self.replay(trial, self.backend).remarks[:1],
            "This folder keeps its settings, so name a new one for another --budget.",
        ]

    def _trials_at(self, row: Row) -> list[dict[str, Any]]:
        keys = ("backend", "structure", "rank", "samples")
        return [trial for trial in self.trials() if all(trial[key] == row[key] for key in keys)]


def _is_unresolved(row: Row) -> bool:
    return row["unconverged"] > _MOST_UNCONVERGED * row["trials"]


def _matches(row: Row) -> bool:
    """Few trials can scatter far less than perfect training does, so the larger error counts."""
    excess = abs(row["risk"] - row["expected_risk"])
    exact = excess / abs(row["distance"]) if row["distance"] else 0.0
    return excess <= MATCH_DISTANCE * max(row["risk_stderr"] or 0.0, exact) + SHOT_RISK
