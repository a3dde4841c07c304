"""`sweep`: run a grid of trainings into a folder, or whatever of it is still missing."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.work import Confirm, Wallet
from qnfl_qiskit.grid import describe
from qnfl_qiskit.storage.folders import claim_folder, find_folder
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.studies.definition import Study, read_study
from qnfl_qiskit.studies.dispatch import Dispatcher, missing_trials
from qnfl_qiskit.studies.drawing import draw_study
from qnfl_qiskit.studies.paid import PaidTrials
from qnfl_qiskit.studies.points import as_stored, plan_points
from qnfl_qiskit.studies.rehearsal import RehearsedTrials, can_rehearse
from qnfl_qiskit.studies.result import KIND, StudyResult
from qnfl_qiskit.studies.sources import WHOLE_TARGET, keep_sources
from qnfl_qiskit.studies.store import Store, open_store
from qnfl_qiskit.studies.tables import (
    summarize,
    trial_columns,
    trial_rows,
    write_csv,
    write_records,
)
from qnfl_qiskit.studies.trials import Experiment, GridPoint, Measures, Trial
from qnfl_qiskit.studies.workers import ClusterWorkers, LocalWorkers, Workers, available_cores
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, RunError, check_count
from qnfl_qiskit.support.files import user_path
from qnfl_qiskit.support.progress import Progress, say

MAX_WORKERS = 1024

_FAILURES_NAMED = 5
# So many exact trials of this size usually end before a worker would have started.
_FEW_TRIALS, _SMALL_QUBITS = 200, 3


def sweep(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    backends: str | Path | None = None,
    max_qpu_seconds: float | None = None,
    max_shots: int | None = None,
    confirm: Confirm | None = None,
    progress: bool | None = None,
) -> StudyResult:
    """Train at every point of a grid, and write the trials, a summary and a figure into `out`.

    Calling it again runs only what is missing, so it resumes a study, or extends one by more
    repetitions or grid values. The results do not depend on the workers or on the order.

    Args:
        study: A YAML file, or a dict with the same keys, such as
            `{"qubits": 3, "rank": [1, 2], "samples": [1, 2, 4], "repetitions": 20}`.
        out: The study's folder.
        workers: How many local processes to use; by default one for each core, and none for a
            study that is shorter than their start.
        scheduler: The address of a Dask scheduler, whose workers are used instead.
        backends: The file of backend entries, if not the working folder's `backends.yaml`.
        max_qpu_seconds: The most time on real hardware that the whole study may spend; 60 unless
            set here or in `backends.yaml`.
        max_shots: The most shots on real hardware that the whole study may spend.
        confirm: Called once, with the plan of all trials on real hardware; false refuses it.
        progress: Whether to show progress; by default in terminals and notebooks.
    """
    return run_study(
        read_study(study, backends),
        out,
        draw_study,
        workers=workers,
        scheduler=scheduler,
        wallet=Wallet(max_qpu_seconds, confirm, max_shots),
        progress=progress,
    )


def run_study(
    study: Study,
    out: str | Path,
    draw: Callable[[StudyResult], list[Path]],
    *,
    workers: int | None,
    scheduler: str | None,
    progress: bool | None,
    wallet: Wallet | None = None,
    paper: str | None = None,
    rehearse: bool = False,
) -> StudyResult:
    """Store the missing trials, write the tables, and draw. `paper` marks a folder of `reproduce`.

    With `rehearse`, the trials on the study's device, if it is a model, share jobs as paid ones do.
    """
    began = time.perf_counter()
    if workers is not None and scheduler is not None:
        raise InputError("Give either workers or a scheduler: a cluster brings its own workers.")
    workers = None if workers is None else check_count("workers", workers, 1, MAX_WORKERS)
    if (earlier := find_folder(user_path(out))) and earlier.kind == KIND:
        study.adopt_target(earlier.settings["target"])
    points, skipped = plan_points(study)
    target = study.sources[WHOLE_TARGET].digest if WHOLE_TARGET in study.sources else None
    with (
        claim_folder(
            out, KIND, Identity({"target": target, "paper": paper}), study.seed
        ) as manifest,
        open_store(manifest.folder) as store,
        ExitStack() as stack,
    ):
        # The paper has no use for the gradient, which would add a twentieth to its time.
        experiment = Experiment(
            manifest.seed, study.backends, study.sources, measures_gradient=not paper
        )
        points = as_stored(points, store.points, experiment)
        store.check_backends(study.backends)
        keep_sources(manifest, study.sources, store.has_trials)
        store.add_points(points, study.backends)
        rehearsed = {n for n, each in study.backends.items() if rehearse and can_rehearse(each)}
        free: dict[GridPoint, bytearray] = {}
        paid: dict[GridPoint, bytearray] = {}
        missing: Counter[str] = Counter()
        for point, repetitions in points.items():
            if 0 in (flags := store.done(point, repetitions)):
                name = point["backend"]
                (paid if name in rehearsed or study.backends[name].is_paid else free)[point] = flags
                missing[name] += flags.count(0)
        if paid:
            kind = RehearsedTrials if rehearsed else PaidTrials
            on_devices = kind(
                experiment, missing_trials(paid), manifest.folder, wallet or Wallet(), progress
            )
            stack.enter_context(on_devices).approve()

        failures: dict[GridPoint, list[str]] = {}
        if missing:
            manifest.record(None)  # in today's format, as the rows to come are
        try:
            with Progress(
                "trials", missing.total(), progress if missing else False, "trial"
            ) as bar:

                def keep(finished: list[tuple[Trial, Measures]]) -> None:
                    store.add(finished)
                    bar.advance(len(finished))

                if free:
                    with closing(_workers(study, free, workers, scheduler)) as pool:
                        dispatcher = Dispatcher(experiment, missing_trials(free), pool)
                        dispatcher.run(keep)
                    failures = dispatcher.failures
                if paid:
                    on_devices.run(keep)
                    failures |= on_devices.failures
        except (KeyboardInterrupt, InputError, RunError) as error:
            with suppress(OSError):  # the first error is the one to report
                _write_tables(manifest, store, skipped)
            if isinstance(error, KeyboardInterrupt):
                say(f"Finished trials are stored in {manifest.folder}. The same command goes on.")
            raise
        summary = _write_tables(manifest, store, skipped)
    if failures:
        raise RunError(_failure_report(failures, manifest.folder))
    result = StudyResult(manifest, summary, skipped, ran_on=dict(missing))
    result.figures = draw(result)
    result.seconds = time.perf_counter() - began
    return result


def _workers(
    study: Study, done: Mapping[GridPoint, bytearray], asked: int | None, scheduler: str | None
) -> Workers:
    if scheduler is not None:
        return ClusterWorkers(scheduler)
    trials = sum(flags.count(0) for flags in done.values())
    are_small = all(
        point["qubits"] <= _SMALL_QUBITS and study.backends[point["backend"]].has_amplitudes
        for point in done
    )
    is_short = asked is None and are_small and trials <= _FEW_TRIALS
    return LocalWorkers(asked or available_cores(), trials, is_short)


def _write_tables(
    manifest: Manifest, store: Store, skipped: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    summary = summarize(store, manifest)
    write_csv(manifest.folder / "trials.csv", trial_columns(), trial_rows(store, manifest))
    write_records(manifest.folder / "summary.csv", summary)
    write_records(manifest.folder / "skipped.csv", skipped)
    return summary


def _failure_report(failures: Mapping[GridPoint, list[str]], folder: Path) -> str:
    lines = [
        f"  {describe(point, point)}; {causes[0]}"
        for point, causes in list(failures.items())[:_FAILURES_NAMED]
    ]
    head = f"Trials failed at {counted(len(failures), 'grid point')}, so the study is incomplete:"
    tail = (
        f"All other trials are stored in {folder}. The same command tries the missing ones again."
    )
    return "\n".join([head, *lines, tail])
