"""A study's trials on real devices: in this process, under one confirmation and one cap."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from qnfl_qiskit.backends.hardware.backends import Hardware
from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.hardware.spending import OPEN_CHARGES, Declined, Quote, spent_seconds
from qnfl_qiskit.backends.work import Wallet, Work
from qnfl_qiskit.storage.folders import find_folder
from qnfl_qiskit.studies.dispatch import Keep
from qnfl_qiskit.studies.trials import PAID_TRIALS, Experiment, GridPoint, Trial
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, check_nonnegative
from qnfl_qiskit.support.progress import say


class PaidTrials:
    """The missing trials on real devices. `approve` sends nothing, and must come before `run`."""

    def __init__(
        self, experiment: Experiment, trials: Iterable[Trial], folder: Path, wallet: Wallet
    ) -> None:
        self._experiment, self._trials, self._folder = experiment, list(trials), folder
        backends = experiment.backends.items()
        self._backends = {name: each for name, each in backends if isinstance(each, Hardware)}
        cap = wallet.max_qpu_seconds
        if cap is None:
            cap = min(
                self._backends[each.point["backend"]].max_qpu_seconds for each in self._trials
            )
        self._cap = check_nonnegative("max_qpu_seconds", cap)
        self._wallet = replace(wallet, max_qpu_seconds=self._cap, shared_folder=folder)
        self._unsettled: dict[Path, str] = {}
        for run in sorted(folder.glob(f"{PAID_TRIALS}/*")):
            if manifest := find_folder(run):
                backend = manifest.settings["backend"]
                self._keep_to(backend["name"], backend.get("device"))
                self._unsettled[run] = backend["name"]

    def approve(self, progress: bool | None) -> None:
        """Show the plan of all trials together, check it against the cap, and ask once."""
        plans: list[Quote] = []
        unstarted: dict[GridPoint, list[Trial]] = {}
        for trial in self._trials:
            if find_folder(out := trial.paid_folder(self._folder)):
                plans += self._quote(trial, out, progress)
            else:
                unstarted.setdefault(trial.point, []).append(trial)
        for trials in unstarted.values():  # a point's trials cost the same
            plans += self._quote(trials[0], None, progress) * len(trials)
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
        if self._wallet.confirm is not None and not self._wallet.confirm(whole):
            raise Declined("The plan was not confirmed, so nothing was sent.")

    def run(self, keep: Keep, progress: bool | None) -> None:
        for trial in self._trials:
            out = trial.paid_folder(self._folder)
            self._spent_seconds()
            try:
                measures = self._on_devices.measure(
                    trial, out=out, wallet=self._wallet, progress=progress
                )
            except InputError as error:
                later = f" {OPEN_CHARGES}" * (
                    bool(self._unsettled) and OPEN_CHARGES not in str(error)
                )
                raise InputError(f"The study's next trial stopped: {error}{later}") from None
            keep([(trial, measures)])
            self._unsettled[out] = trial.point["backend"]

    def _spent_seconds(self) -> float:
        """Ask again for open charges, which may become final after their trial has ended."""
        for run, name in list(self._unsettled.items()):
            if Journal(run).has_open_charges and name in self._backends:
                with self._backends[name].open(Work(folder=run)) as runner:
                    runner.settle()
            if not Journal(run).has_open_charges:
                del self._unsettled[run]
        return spent_seconds(self._folder)

    @property
    def _on_devices(self) -> Experiment:
        return replace(self._experiment, backends=dict(self._backends))

    def _quote(self, trial: Trial, out: Path | None, progress: bool | None) -> list[Quote]:
        """A trial has none if its journal holds all its jobs."""
        setup, name = self._on_devices.setup_of(trial), trial.point["backend"]
        plan = setup.method.plan(setup.objective())
        assert plan is not None
        with self._backends[name].open(Work(None, out, progress)) as runner:
            quote = runner.quote(plan)
        if quote is None:
            return []
        self._keep_to(name, quote.device)
        return [quote]

    def _keep_to(self, name: str, device: str | None) -> None:
        """Choose "the least busy device" once, so that a point's trials can be compared."""
        if name in self._backends:
            self._backends[name] = self._backends[name].on_device(device)


def _each_once(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
