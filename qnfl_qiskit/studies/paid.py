"""A study's trials on real devices: in this process, under one confirmation and one cap."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from qnfl_qiskit.backends.hardware.backends import Hardware
from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.hardware.spending import Order
from qnfl_qiskit.backends.work import Wallet, Work
from qnfl_qiskit.storage.folders import find_folder
from qnfl_qiskit.studies.dispatch import Keep
from qnfl_qiskit.studies.trials import PAID_TRIALS, Experiment, GridPoint, Trial
from qnfl_qiskit.support.errors import InputError


class PaidTrials:
    """The missing trials on real devices. `approve` sends nothing, and must come before `run`."""

    def __init__(
        self, experiment: Experiment, trials: Iterable[Trial], folder: Path, wallet: Wallet
    ) -> None:
        self._experiment, self._trials, self._folder = experiment, list(trials), folder
        backends = experiment.backends.items()
        self._backends = {name: each for name, each in backends if isinstance(each, Hardware)}
        used = (self._backends[trial.point["backend"]] for trial in self._trials)
        self._ledger = Ledger(wallet, min(backend.max_qpu_seconds for backend in used), folder)
        self._unsettled: dict[Path, str] = {}
        for run in sorted(folder.glob(f"{PAID_TRIALS}/*")):
            journal = self._ledger.journal(run)
            if manifest := find_folder(run):
                backend = manifest.settings["backend"]
                self._keep_to(name := backend["name"], backend.get("device"))
                if name in self._backends and any(each.open_limits for each in journal.records):
                    self._unsettled[run] = name

    def approve(self, progress: bool | None) -> None:
        """Fetch what has been paid for. Then show one plan for all trials, check it, and ask."""
        for run, name in self._unsettled.items():
            with self._backends[name].open(Work(None, run, progress, self._ledger)) as runner:
                runner.catch_up()
        orders: list[Order] = []
        unstarted: dict[GridPoint, list[Trial]] = {}
        for trial in self._trials:
            if find_folder(out := trial.paid_folder(self._folder)):
                orders += self._order(trial, out, progress)
            else:
                unstarted.setdefault(trial.point, []).append(trial)
        for trials in unstarted.values():  # a point's trials cost the same
            orders += self._order(trials[0], None, progress) * len(trials)
        if orders:
            self._ledger.approve(orders)

    def run(self, keep: Keep, progress: bool | None) -> None:
        for trial in self._trials:
            out = trial.paid_folder(self._folder)
            try:
                measures = self._on_devices.measure(
                    trial, out=out, wallet=self._ledger, progress=progress
                )
            except InputError as error:
                raise InputError(f"The study's next trial stopped: {error}") from None
            keep([(trial, measures)])

    @property
    def _on_devices(self) -> Experiment:
        return replace(self._experiment, backends=dict(self._backends))

    def _order(self, trial: Trial, out: Path | None, progress: bool | None) -> list[Order]:
        """A trial has none if its journal holds all its jobs."""
        setup, name = self._on_devices.setup_of(trial), trial.point["backend"]
        plan = setup.method.plan(setup.objective())
        assert plan is not None
        with self._backends[name].open(Work(None, out, progress, self._ledger)) as runner:
            order = runner.order(plan)
        if order is None:
            return []
        self._keep_to(name, order.destination.name)
        return [order]

    def _keep_to(self, name: str, device: str | None) -> None:
        """Choose "the least busy device" once, so that a point's trials can be compared."""
        if name in self._backends:
            self._backends[name] = self._backends[name].on_device(device)
