"""A study's trials on device models, in the jobs and on the places that the devices would get."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.hardware.provider import Destination
from qnfl_qiskit.backends.hardware.spending import REHEARSAL, Order
from qnfl_qiskit.backends.packing.guest import Guest
from qnfl_qiskit.backends.packing.runner import Price
from qnfl_qiskit.backends.simulated.backends import DeviceModel
from qnfl_qiskit.backends.simulated.device_model import DeviceModelRunner
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.compiling.native import CircuitCost
from qnfl_qiskit.storage.checkpoints import Checkpoints
from qnfl_qiskit.storage.identity import digest
from qnfl_qiskit.studies.paid import PaidTrials, shared_folder
from qnfl_qiskit.studies.shared import SharedTrials
from qnfl_qiskit.studies.trials import PAID_TRIALS
from qnfl_qiskit.support.files import write_json
from qnfl_qiskit.support.progress import say

_JOBS = "jobs.json"


class RehearsedTrials(PaidTrials):
    """Nothing is asked, and only the caps that were given apply."""

    def _usual_cap(self) -> float:
        return math.inf

    def _open(self, name: str) -> SharedTrials:
        model = self._experiment.backends[name]
        assert isinstance(model, DeviceModel)
        folder = shared_folder(self._folder, model)
        # Trials that are added later must not meet the shot noise of the earlier ones.
        missing = [trial.paid_folder(self._folder).name for trial in self._trials]
        seed = int(digest([self._experiment.seed, missing]), 16)
        host = self.enter_context(
            _counting_jobs(model.open(Work(seed, folder, self._progress)), folder)
        )
        return SharedTrials(self._experiment, model, host, partial(Guest, host), folder)

    def _order_at(self, trials: SharedTrials, price: Price, cost: CircuitCost) -> Order:
        host = trials.host
        device = Destination(str(host.device), REHEARSAL, "", "free", None, host.repetition_delay)
        load, seconds, longest, copies = price
        return Order(device, True, load, seconds, longest, cost, math.inf, side_by_side=copies)

    def _ask(self, orders: list[Order]) -> None:
        if self._progress is not False:
            self._introduce_plan()
            say(repr(self._ledger.quote(orders)))
        self._ledger.check(orders)


def can_rehearse(backend: Backend) -> bool:
    return isinstance(backend, DeviceModel)


def device_jobs(study: Path) -> int:
    """Count the jobs that gave a study's trials their shots, on real devices and on models."""
    journals = map(Journal, study.glob(f"{PAID_TRIALS}/*"))
    paid = sum(each.is_delivered(record) for each in journals for record in each.records)
    return paid + sum(map(_rehearsed_jobs, study.glob(f"{PAID_TRIALS}/*")))


@contextmanager
def _counting_jobs(host: DeviceModelRunner, folder: Path) -> Iterator[DeviceModelRunner]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield host
    finally:
        write_json(folder / _JOBS, _rehearsed_jobs(folder) + host.shared_jobs)
        Checkpoints(folder).clear()


def _rehearsed_jobs(folder: Path) -> int:
    return json.loads((folder / _JOBS).read_bytes()) if (folder / _JOBS).exists() else 0
