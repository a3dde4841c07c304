"""What a study's folder holds: its table, its trials, and a way to run any of them again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.data.haar import HaarUnitary
from qnfl_qiskit.grid import FIXED, HAAR, grid_options
from qnfl_qiskit.runs.loading import load_result
from qnfl_qiskit.storage.folders import open_folder
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.studies import wording
from qnfl_qiskit.studies.sources import stored_sources
from qnfl_qiskit.studies.store import open_store
from qnfl_qiskit.studies.tables import summarize, trial_columns, trial_rows
from qnfl_qiskit.studies.trials import Experiment, GridPoint, Trial
from qnfl_qiskit.studies.wording import clock, total
from qnfl_qiskit.support.display import Summary, counted
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training.result import TrainingResult

KIND = "study"


@dataclass(repr=False, eq=False)
class StudyResult(Summary):
    """All trials in a study's folder, whichever command added them.

    Attributes:
        summary: A dict for each grid point: the rows of `summary.csv`.
        skipped: The impossible grid points, each with its `reason`.
        ran_on, seconds: How many trials this call ran on each backend, and how long it took.
    """

    manifest: Manifest
    summary: list[dict[str, Any]]
    skipped: list[dict[str, Any]] = field(default_factory=list)
    figures: list[Path] = field(default_factory=list)
    ran_on: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def folder(self) -> Path:
        return self.manifest.folder

    @property
    def seed(self) -> int:
        return self.manifest.seed

    @property
    def ran(self) -> int:
        """How many trials this call ran."""
        return sum(self.ran_on.values())

    def trials(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of `trials.csv` as dicts, such as `pandas.DataFrame` takes."""
        columns = trial_columns()
        with open_store(self.folder) as store:
            for row in trial_rows(store, self.manifest):
                yield dict(zip(columns, row, strict=True))

    def replay(self, trial: Mapping[str, Any], backend: Any = None) -> Any:
        """Run one of `trials()` again, and return its whole result. A paid one is only loaded.

        Give `backend` if the study's was an object, or not in the working folder's file.
        """
        # A table such as pandas' holds NaN for None, and floats for whole numbers.
        given = {key: trial.get(key, option.default) for key, option in grid_options().items()}
        keys = {key: None if value != value else value for key, value in given.items()}
        keys["target"] = None if keys["target"] in (HAAR, FIXED) else keys["target"]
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
        experiment = Experiment(self.seed, backends, stored_sources(self.manifest, point))
        with threadpool_limits(1):  # as in the workers, for the same last digits
            result = experiment.train(wanted)
        if isinstance(result, TrainingResult) and isinstance(result.data.target, HaarUnitary):
            result.data.target = result.data.target.matrix  # users get an array at every size
        return result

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
        return wording.title(self.summary)

    def _rows(self) -> Sequence[Sequence[str]]:
        return wording.rows(self.summary)

    def _notes(self) -> Sequence[str]:
        skipped = f"{counted(len(self.skipped), 'grid point')} skipped: see skipped.csv."
        return [*wording.notes(self.summary), *[skipped] * bool(self.skipped), self._closing()]

    def _closing(self) -> str:
        if not self.figures:
            return f"It has the seed {self.seed}, and is kept in {self.folder}."
        ran = counted(self.ran, "trial")
        if len(self.ran_on) > 1:
            ran = " and ".join(
                f"{counted(count, 'trial')} on the backend {name}"
                for name, count in self.ran_on.items()
            )
        done = f"Ran {ran} in {clock(self.seconds)}" if self.ran else "No trial was missing"
        figures = ", ".join(dict.fromkeys(path.stem for path in self.figures))
        return (
            f"{done}, with seed {self.seed}. "
            f"Saved in {self.folder}: trials.csv, summary.csv and, as PNG and PDF, {figures}."
        )


def load_study(folder: str | Path) -> StudyResult:
    """Return the trials that a study's folder holds so far. Nothing is run."""
    if (manifest := open_folder(folder)).kind != KIND:
        raise InputError(f"{folder} holds no study ({manifest.kind}). load_result opens a run.")
    return read_result(manifest)


def read_result(manifest: Manifest) -> StudyResult:
    with open_store(manifest.folder) as store:
        summary = summarize(store, manifest)
    if not summary:
        raise InputError(
            f"{manifest.folder} holds no finished trial yet. Repeat its command to go on."
        )
    return StudyResult(manifest, summary)
