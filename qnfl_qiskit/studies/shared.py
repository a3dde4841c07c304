"""Trials that take turns in this process, so that all that wait for counts share their jobs."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qnfl_qiskit.backends.backend import Sampling
from qnfl_qiskit.backends.packing.demand import Demand, Forecast
from qnfl_qiskit.backends.packing.guest import Guest, Hosted
from qnfl_qiskit.backends.packing.runner import ChipRunner, Price
from qnfl_qiskit.backends.requests import Outlook, requests_of
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.compiling.native import CircuitCost
from qnfl_qiskit.storage.folders import find_folder
from qnfl_qiskit.studies.dispatch import Keep
from qnfl_qiskit.studies.places import NotingPlaces
from qnfl_qiskit.studies.trials import Experiment, GridPoint, Measures, Trial
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.progress import Progress

GuestOf = Callable[[Work, GridPoint], Guest]


class _Turns:
    """One trial, which runs from one request for counts to the next."""

    def __init__(self, experiment: Experiment, trial: Trial, folder: Path) -> None:
        self.trial, self.folder, self._seconds = trial, folder, 0.0
        self._steps: Generator[Guest, Any, Measures] = requests_of(
            lambda: experiment.measure(trial, out=folder)
        )

    def go_on(self) -> Measures | None:
        """Return the trial's measures if it has ended. Its times leave out the others' turns."""
        began = time.perf_counter()
        try:
            self.guest = next(self._steps)
        except StopIteration as end:
            seconds = self._seconds + time.perf_counter() - began
            training = min(seconds, end.value.training_seconds)
            return end.value._replace(seconds=seconds, training_seconds=training)
        self._seconds += time.perf_counter() - began
        return None

    def stop(self) -> None:
        """Unwind it as a refusal would, which leaves no folder where nothing was paid for."""
        with suppress(RunError, StopIteration):
            self._steps.throw(RunError("The study has stopped."))
        with suppress(OSError):
            self.folder.rmdir()


class SharedTrials:
    """The missing trials of one device, whose host keeps its jobs and places in `folder`.

    `failures` says why some failed, for each point.
    """

    def __init__(
        self,
        experiment: Experiment,
        backend: Sampling,
        host: ChipRunner,
        guest_of: GuestOf,
        folder: Path,
    ) -> None:
        self.failures: dict[GridPoint, list[str]] = {}
        self.host, self._experiment, self._backend = host, experiment, backend
        self._guest_of, self._folder = guest_of, folder
        self._waiting: list[_Turns] = []
        self._finished: list[tuple[Trial, Measures]] = []
        self._packs = False

    def start(self, trial: Trial) -> None:
        """Run a trial up to its first new request. A new one that fails stops the whole study."""
        name = self._backend.name
        hosted = Hosted(name, self._backend, lambda work: self._guest_of(work, trial.point))
        given: dict[str, Any] = vars(self._experiment) | {"backends": {name: hosted}}
        experiment = NotingPlaces(**given, chip_folder=self._folder)
        turns = _Turns(experiment, trial, trial.paid_folder(self._folder.parents[1]))
        self._waiting.append(turns)
        if not self._go_on(turns):
            self._waiting.pop()

    def price(self) -> tuple[Price, CircuitCost, Outlook] | None:
        """Decide whether to pack, and price all that the started trials may yet ask for."""
        if not (guests := [turns.guest for turns in self._waiting]):
            return None
        host, later = self.host, [_forecast(guest) for guest in guests]
        self._packs = host.should_pack(self._demands, later)
        costs, outlooks = [], []
        for guest in {turns.trial.point: turns.guest for turns in self._waiting}.values():
            assert guest.plan is not None
            costs.append(host.typical_cost(guest.compiled(guest.plan.circuits), self._packs))
            outlooks.append(guest.plan.outlook(costs[-1].success))
        worst = min(costs, key=lambda cost: cost.success)
        return host.price(self._demands, later, self._packs), worst, Outlook.worst(outlooks)

    def run(self, keep: Keep, progress: bool | None) -> None:
        keep(self._take_finished())
        while self._waiting:
            self.host.deliver(self._demands, self._packs)
            with Progress("fitting", len(self._waiting), progress and None, "trial") as bar:
                for turns in self._waiting.copy():
                    if not self._go_on(turns):
                        self._waiting.remove(turns)
                        keep(self._take_finished())
                    bar.advance()

    def close(self) -> None:
        for turns in self._waiting:
            turns.stop()

    @property
    def _demands(self) -> Sequence[Demand]:
        return [turns.guest.waiting for turns in self._waiting]

    def _go_on(self, turns: _Turns) -> bool:
        """Return whether it waits for shots that have not been paid for."""
        while self._takes_turn(turns):
            self.host.recall(turns.guest.waiting)
            if not turns.guest.waiting.is_met:
                return True
        return False

    def _takes_turn(self, turns: _Turns) -> bool:
        """Return whether it asks again. One that was paid for fails alone, not with the others."""
        trial = turns.trial
        try:
            measures = turns.go_on()
        except (InputError, RunError) as error:
            if not find_folder(turns.folder):
                raise
            causes = self.failures.setdefault(trial.point, [])
            causes.append(f"repetition {trial.repetition}: {error}")
            return False
        if measures is not None:
            self._finished.append((trial, measures))
        return measures is None

    def _take_finished(self) -> list[tuple[Trial, Measures]]:
        finished, self._finished = self._finished, []
        return finished


def _forecast(guest: Guest) -> Forecast:
    assert guest.plan is not None
    return guest.forecast(guest.plan, guest.answered + 1)
