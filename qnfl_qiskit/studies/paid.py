"""A study's trials on devices: in this process, in shared jobs, under one question and one cap."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Self

from threadpoolctl import threadpool_limits

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.hardware.backends import Hardware
from qnfl_qiskit.backends.hardware.guest import PaidGuest
from qnfl_qiskit.backends.hardware.ledger import Ledger
from qnfl_qiskit.backends.hardware.runner import HardwareRunner
from qnfl_qiskit.backends.hardware.spending import Order
from qnfl_qiskit.backends.packing.runner import Price
from qnfl_qiskit.backends.work import Wallet, Work
from qnfl_qiskit.compiling.native import CircuitCost
from qnfl_qiskit.storage.folders import covering_its_runs, find_folder
from qnfl_qiskit.storage.identity import digest
from qnfl_qiskit.studies.dispatch import Keep
from qnfl_qiskit.studies.shared import SharedTrials
from qnfl_qiskit.studies.trials import PAID_TRIALS, Experiment, GridPoint, Trial
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.progress import Progress, say
from qnfl_qiskit.support.signals import terminating_after

SHARED = "shared"

# The exact price needs every trial's circuits. So the first trials' price is scaled up, and the
# study is refused at once if even this share of that is past a cap.
_SAMPLE, _SAFE_SHARE = 100, 0.7


def shared_folder(study: Path, backend: Backend) -> Path:
    """Where a backend's shared jobs and its places are kept, beside the trials' own folders."""
    return study / PAID_TRIALS / f"{SHARED}-{digest(backend.identity.as_stored(), 12)}"


class PaidTrials(ExitStack):
    """The missing trials on real devices. `approve` sends nothing, and must come before `run`.

    A trial that began with jobs of its own, in version 0.1, ends with jobs of its own.
    """

    def __init__(
        self,
        experiment: Experiment,
        trials: Iterable[Trial],
        folder: Path,
        wallet: Wallet,
        progress: bool | None,
    ) -> None:
        super().__init__()
        self._experiment, self._folder, self._progress = experiment, folder, progress
        self._trials = list(trials)
        self._ledger = Ledger(wallet, self._usual_cap(), folder)
        self._shared: dict[str, SharedTrials] = {}
        self._alone: list[Trial] = []
        self._pinned: dict[str, Hardware] = {}

    def __enter__(self) -> Self:
        # First, since the trials enter these too, and leave them in any order.
        self.enter_context(terminating_after())
        self.enter_context(threadpool_limits(1))
        self.enter_context(covering_its_runs(self._folder))
        return self

    @property
    def failures(self) -> Mapping[GridPoint, list[str]]:
        return {k: v for each in self._shared.values() for k, v in each.failures.items()}

    def approve(self) -> None:
        """Fetch what has been paid for. Then show one plan for all trials, check it, and ask."""
        self._read_journals()
        sharing = [trial for trial in self._trials if trial not in self._alone]
        for name in dict.fromkeys(trial.point["backend"] for trial in sharing):
            self._shared[name] = self.enter_context(closing(self._open(name)))
        with Progress("preparing", len(sharing), self._progress, "trial") as bar:
            for number, trial in enumerate(sharing):
                if number == _SAMPLE and len(sharing) > 2 * _SAMPLE:
                    self._check_sample(len(sharing) / _SAMPLE)
                self._shared[trial.point["backend"]].start(trial)
                bar.advance()
        alone = (order for trial in self._alone if (order := self._order_alone(trial)))
        if orders := [*alone, *self._orders()]:
            self._ask(orders)

    def run(self, keep: Keep) -> None:
        for trial in self._alone:
            out = trial.paid_folder(self._folder)
            try:
                measures = self._on_devices.measure(
                    trial, out=out, wallet=self._ledger, progress=self._progress
                )
            except InputError as error:
                raise InputError(f"The study's next trial stopped: {error}") from None
            keep([(trial, measures)])
        for trials in self._shared.values():
            trials.run(keep, self._progress)

    def _usual_cap(self) -> float:
        return min(self._backend(t.point["backend"]).max_qpu_seconds for t in self._trials)

    def _read_journals(self) -> None:
        """All count against the cap, also those of trials that are stored or no longer wanted."""
        runs = {trial.paid_folder(self._folder): trial for trial in self._trials}
        unsettled: dict[str, list[Path]] = defaultdict(list)
        for run in sorted(self._folder.glob(f"{PAID_TRIALS}/*")):
            records = self._ledger.journal(run).records
            if records and (manifest := find_folder(run)):
                backend = manifest.settings["backend"]
                self._keep_to(backend["name"], backend.get("device"))
                self._alone += [runs[run]] if run in runs else []
                unsettled[backend["name"]] += [run] * any(each.open_limits for each in records)
        for name in unsettled.keys() & self._pinned:
            for run in unsettled[name]:
                with self._pinned[name].open(self._work(run)) as runner:
                    runner.catch_up()

    def _open(self, name: str) -> SharedTrials:
        folder = shared_folder(self._folder, self._backend(name))
        if not self._ledger.journal(folder).records:
            self._keep_to(name, self._device_of_started_trials(name))
        backend = self._pinned.get(name) or self._backend(name)
        host = self.enter_context(backend.open(self._work(folder)))
        if any(record.open_limits for record in host.journal.records):
            host.catch_up()

        def guest_of(work: Work, point: GridPoint) -> PaidGuest:
            return PaidGuest(host, work, point, self._ledger.journal(work.folder))

        backend = backend.on_device(host.device)
        return SharedTrials(self._experiment, backend, host, guest_of, folder)

    def _device_of_started_trials(self, name: str) -> str | None:
        """Trials that were killed before the first job have their device in their folders."""
        runs = (t.paid_folder(self._folder) for t in self._trials if t.point["backend"] == name)
        manifest = next(filter(None, map(find_folder, runs)), None)
        return None if manifest is None else manifest.settings["backend"].get("device")

    def _orders(self) -> list[Order]:
        return [
            replace(self._order_at(trials, *priced[:2]), outlook=priced[2])
            for trials in self._shared.values()
            if (priced := trials.price())
        ]

    def _order_at(self, trials: SharedTrials, price: Price, cost: CircuitCost) -> Order:
        assert isinstance(trials.host, HardwareRunner)
        return trials.host.order_at(price, cost)

    def _check_sample(self, times: float) -> None:
        if orders := self._orders():
            try:
                self._ledger.check([order.times(_SAFE_SHARE * times) for order in orders])
            except (InputError, RunError):
                self._ledger.check([order.times(times) for order in orders])

    def _ask(self, orders: list[Order]) -> None:
        self._introduce_plan()
        self._ledger.approve(orders)

    def _introduce_plan(self) -> None:
        if len(self._trials) > 1:
            say(
                f"This plan covers {len(self._trials):,} trials. Its jobs, circuits, shots and "
                "time are totals.\nThe circuit's size, the error and the risk are those of the "
                "grid point where each is worst."
            )

    def _order_alone(self, trial: Trial) -> Order | None:
        """A trial has none if its journal holds all its jobs."""
        setup, out = self._on_devices.setup_of(trial), trial.paid_folder(self._folder)
        plan = setup.method.plan(setup.objective())
        assert plan is not None
        with self._pinned[trial.point["backend"]].open(self._work(out)) as runner:
            return runner.order(plan)

    @property
    def _on_devices(self) -> Experiment:
        return replace(self._experiment, backends=dict(self._pinned))

    def _keep_to(self, name: str, device: str | None) -> None:
        """Choose "the least busy device" once, so that a point's trials can be compared."""
        backend = self._pinned.get(name) or self._experiment.backends.get(name)
        if isinstance(backend, Hardware):
            self._pinned[name] = backend.on_device(device)

    def _backend(self, name: str) -> Hardware:
        backend = self._experiment.backends[name]
        assert isinstance(backend, Hardware)
        return backend

    def _work(self, folder: Path) -> Work:
        return Work(None, folder, self._progress, self._ledger)
