"""What a study's folder holds: its table, its trials, and a way to run any of them again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.grid import Row, describe, grid_options, telling_keys, varying_keys
from qnfl_qiskit.runs.loading import load_result
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.studies.sources import stored_sources
from qnfl_qiskit.studies.store import open_store
from qnfl_qiskit.studies.tables import (
    MATCH_DISTANCE,
    ZERO_RISK,
    summarize,
    trial_columns,
    trial_rows,
)
from qnfl_qiskit.studies.trials import Experiment, GridPoint, Trial
from qnfl_qiskit.support.display import Summary, counted, format_number
from qnfl_qiskit.support.errors import InputError

KIND = "study"
STATISTICS_HEADER = ("trials", "unconverged", "risk", "expected", "lower bound", "distance")
READING = (
    "The risk is a mean ± its estimated standard error. The expected risk and the lower bound "
    "are means "
    "over Haar-random targets, after perfect training."
)
HELD_OUT_READING = (
    "Losses are means over the trials. On random product states the risk lies between 1 and 1.5 "
    "times the held-out loss. The bound for Haar-random targets does not apply."
)
DISTANCE_READING = (
    "The distance from the expected risk is in that training's exact standard errors, and * marks "
    f"a miss: past {MATCH_DISTANCE} of them, or a risk above {ZERO_RISK:g} where 0 is expected."
)

_OF_CHANNELS = {"least_risk": "least risk", "choi_distance": "Choi distance"}
_ALWAYS_NAMED = (
    "structure",
    "rank",
    "samples",
    "backend",
    "optimizer",
    "target",
    "data",
    "ansatz",
    "entropy",
    "noise",
    "widths",
)
_IN_TITLE = (
    "structure",
    "qubits",
    "rank",
    "samples",
    "backend",
    "optimizer",
    "shots",
    "budget",
    "data",
    "ansatz",
    "noise",
    "widths",
)


@dataclass(repr=False, eq=False)
class StudyResult(Summary):
    """All trials in a study's folder, whichever command added them.

    Attributes:
        summary: A dict for each grid point: the rows of `summary.csv`.
        skipped: The impossible grid points, each with its `reason`.
        ran, seconds: How many trials this call ran, and how long it took.
    """

    manifest: Manifest
    summary: list[dict[str, Any]]
    skipped: list[dict[str, Any]] = field(default_factory=list)
    figures: list[Path] = field(default_factory=list)
    ran: int = 0
    seconds: float = 0.0

    @property
    def folder(self) -> Path:
        return self.manifest.folder

    @property
    def seed(self) -> int:
        return self.manifest.seed

    def trials(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of `trials.csv` as dicts, such as `pandas.DataFrame` takes."""
        columns = trial_columns()
        with open_store(self.folder) as store:
            for row in trial_rows(store):
                yield dict(zip(columns, row, strict=True))

    def replay(self, trial: Mapping[str, Any], backend: Any = None) -> Any:
        """Run one of `trials()` again, and return its whole result. A paid one is only loaded.

        Give `backend` if the study's was an object, or not in the working folder's file.
        """
        # A table such as pandas' holds NaN for None, and floats for whole numbers.
        given = {key: trial.get(key, option.default) for key, option in grid_options().items()}
        keys = {key: None if value != value else value for key, value in given.items()}
        with open_store(self.folder) as store:
            point = next((point for point in store.points if point == keys), None)
            if point is None:
                raise InputError(f"{self.folder} holds no such trial. Give a row of trials().")
            wanted = Trial(point, int(trial["repetition"]))
            if (paid := wanted.paid_folder(self.folder)).exists():
                return load_result(paid)
            backends = {point["backend"]: resolve_backend(backend or point["backend"])}
            if backends[point["backend"]].is_paid:
                raise InputError(f"{paid} is missing, and a replay never spends. Restore it.")
            store.check_backends(backends)
            starts = dict(store.read(point, ["repetition", "starts"])).get(wanted.repetition, 1)
        if starts is None and not backends[point["backend"]].takes_shots:  # format 1 made just one
            wanted = Trial(GridPoint(point, restarts=0), wanted.repetition)
        with threadpool_limits(1):  # as in the workers, for the same last digits
            return Experiment(self.seed, backends, stored_sources(self.manifest, point)).train(
                wanted
            )

    def as_dict(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "seed": self.seed,
            "trials": total(self.summary, "trials"),
            "unconverged": total(self.summary, "unconverged"),
            "ran": self.ran,
            "seconds": self.seconds,
            "summary": self.summary,
            "skipped": self.skipped,
            "figures": [str(path) for path in self.figures],
        }

    def _title(self) -> str:
        varying = varying_keys(self.summary)
        shared = describe(self.summary[0], [key for key in _IN_TITLE if key not in varying])
        title = f"Study of {counted(total(self.summary, 'trials'), 'trial')}"
        return f"{title}: {shared}" if shared else title

    def _rows(self) -> Sequence[Sequence[str]]:
        rows = self._risk_rows()
        for name, header in _OF_CHANNELS.items():
            if any(row[name] is not None for row in self.summary):
                cells = [
                    "-" if row[name] is None else format_number(row[name]) for row in self.summary
                ]
                rows = [[*row, cell] for row, cell in zip(rows, [header, *cells], strict=True)]
        return rows

    def _risk_rows(self) -> Sequence[Sequence[str]]:
        keys = telling_keys(self.summary, keep=_ALWAYS_NAMED)
        rows = [[*keys, *STATISTICS_HEADER]]
        for row in self.summary:
            cells = statistics_cells(row)
            if row["total_shots"]:  # never trained perfectly, so every point would be a miss
                cells[-1] = "-"
            rows.append([*("-" if row[key] is None else str(row[key]) for key in keys), *cells])
        if self._has_distances():
            return rows
        if self._is_held_out():
            last = [["held-out loss", "training loss", "CNOTs"]]
            last += map(_held_out_cells, self.summary)
            risks = slice(-4, -3 if self._has_risks() else -4)  # of narrower points beside them
            return [[*row[:-5], *row[risks], *ends] for row, ends in zip(rows, last, strict=True)]
        if not self._has_risks():
            losses = ["loss", *(format_number(row["loss"]) for row in self.summary)]
            return [[*row[:-4], loss] for row, loss in zip(rows, losses, strict=True)]
        # Away from theory, a mean alone hides whether a few trials failed or all did.
        rows[0][-1:] = "median", "successes"
        for cells, row in zip(rows[1:], self.summary, strict=True):
            cells[-1:] = "-", "-"
            if row["risk"] is not None:
                cells[-2:] = format_number(row["median_risk"]), f"{row['success_share']:.0%}"
        has_bounds = any(row["bound_applies"] for row in self.summary)
        return rows if has_bounds else [[*row[:-4], *row[-2:]] for row in rows]

    def _has_risks(self) -> bool:
        return any(row["risk"] is not None for row in self.summary)

    def _is_held_out(self) -> bool:
        """Past 12 qubits no risk is known, and the held-out loss stands for it."""
        return any(row["validation_loss"] is not None for row in self.summary)

    def _has_distances(self) -> bool:
        return any(row["matches"] is not None and not row["total_shots"] for row in self.summary)

    def _notes(self) -> Sequence[str]:
        reading = READING
        if not all(row["bound_applies"] for row in self.summary):
            reading += (
                " They are left out for dissipative networks, for channels, and where the ansatz "
                "cannot fit such a target."
            )
        if any(row["target"] != "haar" for row in self.summary):
            reading += " A fixed target is not tested against them."
        if self._has_distances():
            reading += f" {DISTANCE_READING}"
        if not self._has_risks():
            reading = "Without a target the risk is unknown, and a small loss may hide a large one."
        notes = [reading, *unconverged_note(self.summary)]
        if self._is_held_out():
            notes = [HELD_OUT_READING]
        if self.skipped:
            notes.append(f"{counted(len(self.skipped), 'grid point')} skipped: see skipped.csv.")
        return [*notes, self._closing()]

    def _closing(self) -> str:
        done = f"Ran {counted(self.ran, 'trial')} in {clock(self.seconds)}"
        figures = ", ".join(dict.fromkeys(path.stem for path in self.figures))
        return (
            f"{done if self.ran else 'No trial was missing'}, with seed {self.seed}. "
            f"Saved in {self.folder}: trials.csv, summary.csv and, as PNG and PDF, {figures}."
        )


def read_result(manifest: Manifest) -> StudyResult:
    with open_store(manifest.folder) as store:
        summary = summarize(store, manifest)
    if not summary:
        raise InputError(
            f"{manifest.folder} holds no finished trial yet. Repeat its command to go on."
        )
    return StudyResult(manifest, summary)


def statistics_cells(row: Row) -> list[str]:
    """Return the cells under `STATISTICS_HEADER`."""
    risk = "-" if row["risk"] is None else format_number(row["risk"])
    if row["risk_stderr"] is not None and row["risk"] > ZERO_RISK:
        stderr = (
            f"{row['risk_stderr']:.4f}"
            if row["risk_stderr"] >= 5e-5
            else f"{row['risk_stderr']:.0e}"
        )
        risk = f"{row['risk']:.4f} ± {stderr}"
    theory = [
        format_number(row[name]) if row["bound_applies"] else "-"
        for name in ("expected_risk", "bound")
    ]
    return [f"{row['trials']:,}", f"{row['unconverged']:,}", risk, *theory, distance_cell(row)]


def _held_out_cells(row: Row) -> list[str]:
    losses = (row["validation_loss"], row["loss"])
    return [*("-" if each is None else f"{each:.2e}" for each in losses), f"{row['cnots']:,.0f}"]


def distance_cell(row: Row) -> str:
    if row["matches"] is None:
        return "-"
    if row["distance"] == 0:
        return "match"
    distance = "" if row["distance"] is None else f"{row['distance']:+.1f}"
    return distance if row["matches"] else f"{distance} *".strip()


def unconverged_note(rows: Sequence[Row]) -> list[str]:
    count = total(rows, "unconverged")
    if not count:
        return []
    return [
        f"{count:,} of {counted(total(rows, 'trials'), 'trial')} did not converge. They count in "
        "every mean, and trials.csv gives each one's stop_reason."
    ]


def total(rows: Sequence[Row], column: str) -> Any:
    return sum(row[column] for row in rows)


def clock(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
