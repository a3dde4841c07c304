"""A study's trials on real devices: in this process, under one confirmation and one cap."""

import hashlib
import json
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.hardware.spending import (
    DEFAULT_MAX_QPU_SECONDS,
    OPEN_CHARGES,
    Confirm,
    Declined,
    PartOfPlan,
    Plan,
    spent_seconds,
)
from qnfl_qiskit.storage.folders import find_folder
from qnfl_qiskit.studies.dispatch import Keep
from qnfl_qiskit.studies.trials import Point, Trainer, Trial
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, check_nonnegative
from qnfl_qiskit.support.progress import say

HARDWARE = "hardware"

_NO_CAP = 1e12


def trial_folder(study: Path, trial: Trial) -> Path:
    """Each paid trial has a run folder of its own, with its job journal."""
    digest = hashlib.sha256(json.dumps(trial.point).encode()).hexdigest()
    return study / HARDWARE / f"{digest[:12]}-{trial.repetition}"


class PaidTrials:
    """The missing trials on real devices. `approve` sends nothing, and must come before `run`."""

    def __init__(
        self, trainer: Trainer, trials: Iterable[Trial], folder: Path, cap: float | None
    ) -> None:
        self._trainer = replace(trainer, backends=dict(trainer.backends))
        self._trials = list(trials)
        self._folder = folder
        if cap is None:
            entries = [trainer.backends[trial.point.backend].ibm for trial in self._trials]
            caps = [None if entry is None else entry.max_qpu_seconds for entry in entries]
            cap = min(DEFAULT_MAX_QPU_SECONDS if each is None else each for each in caps)
        self._cap = check_nonnegative("max_qpu_seconds", cap)
        self._unsettled: dict[Path, str] = {}
        for run in sorted(folder.glob(f"{HARDWARE}/*")):
            if work := find_folder(run):
                backend = work.settings["backend"]
                self._keep_to(backend["name"], backend.get("device"))
                self._unsettled[run] = backend["name"]

    def approve(self, confirm: Confirm | None, progress: bool | None) -> None:
        """Show the plan of all trials together, check it against the cap, and ask once."""
        plans: list[Plan] = []
        unstarted: dict[Point, list[Trial]] = {}
        for trial in self._trials:
            if find_folder(out := trial_folder(self._folder, trial)):
                plans += self._plan_of(trial, out, progress)
            else:
                unstarted.setdefault(trial.point, []).append(trial)
        for trials in unstarted.values():  # a point's trials cost the same
            with TemporaryDirectory() as scratch:
                plans += self._plan_of(trials[0], Path(scratch), progress) * len(trials)
        if not plans:
            return
        whole = replace(
            plans[0],
            device=_each_once(plan.device for plan in plans),
            instance=_each_once(plan.instance for plan in plans),
            plan=_each_once(plan.plan for plan in plans),
            jobs=sum(plan.jobs for plan in plans),
            shots=sum(plan.shots for plan in plans),
            seconds=sum(plan.seconds for plan in plans),
            spent_seconds=self._spent_seconds(),
            max_qpu_seconds=self._cap,
            folder=str(self._folder),
            success=min(plan.success for plan in plans),
        )
        say(repr(whole))
        needed = whole.spent_seconds + math.ceil(whole.seconds)
        if needed > self._cap:
            raise InputError(
                f"The study's {counted(len(plans), 'trial')} on real hardware would bring its "
                f"device time to about {needed:,.0f} s, and max_qpu_seconds is {self._cap:g}. "
                "Nothing was sent. Ask for fewer trials or shots, or raise max_qpu_seconds "
                "(--max-qpu-seconds)." + (f" {OPEN_CHARGES}" if self._unsettled else "")
            )
        if confirm is not None and not confirm(whole):
            raise Declined("The plan was not confirmed, so nothing was sent.")

    def run(self, keep: Keep, progress: bool | None) -> None:
        for trial in self._trials:
            out = trial_folder(self._folder, trial)
            approved = PartOfPlan(lambda _: True, self._spent_seconds() - spent_seconds(out))
            try:
                measures = self._trainer.measure(
                    trial, out=out, max_qpu_seconds=self._cap, confirm=approved, progress=progress
                )
            except InputError as error:
                later = f" {OPEN_CHARGES}" * (
                    bool(self._unsettled) and OPEN_CHARGES not in str(error)
                )
                raise InputError(f"The study's next trial stopped: {error}{later}") from None
            keep([(trial, measures)])
            self._unsettled[out] = trial.point.backend

    def _spent_seconds(self) -> float:
        """Ask again for open charges, which may become final after their trial has ended."""
        for run, name in list(self._unsettled.items()):
            if Journal(run).has_open_charges and name in self._trainer.backends:
                with self._trainer.backends[name].open(folder=run) as runner:
                    runner.settle()
            if not Journal(run).has_open_charges:
                del self._unsettled[run]
        return spent_seconds(self._folder)

    def _plan_of(self, trial: Trial, out: Path, progress: bool | None) -> list[Plan]:
        """Start the trial and decline its plan. It has none if its journal holds all its jobs."""
        plans: list[Plan] = []

        def decline(plan: Plan) -> bool:
            plans.append(plan)
            self._keep_to(trial.point.backend, plan.device)
            return False

        with suppress(Declined):
            confirm = PartOfPlan(decline)
            self._trainer.train(trial, progress, out=out, max_qpu_seconds=_NO_CAP, confirm=confirm)
        return plans

    def _keep_to(self, name: str, device: str | None) -> None:
        """Choose "the least busy device" once, so that a point's trials can be compared."""
        backend = self._trainer.backends.get(name)
        if backend is not None and backend.ibm is not None and backend.ibm.device is None:
            entry = backend.ibm.model_copy(update={"device": device})
            self._trainer.backends[name] = replace(backend, ibm=entry)


def _each_once(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
