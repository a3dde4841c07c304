"""Seeing one journalled job through to its results, whatever the network does meanwhile."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import TypeVar

from qnfl_qiskit.backends.hardware.jobs import Job
from qnfl_qiskit.backends.hardware.journal import Journal, Record
from qnfl_qiskit.backends.hardware.provider import (
    PassingFault,
    Provider,
    RateLimited,
    Refused,
    Status,
)
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.progress import say

# Patience is counted in pauses, not by the clock, so that a sleeping laptop uses none of it.
SIGN_IN_PAUSES = (1, 2, 4)
FAULT_PAUSES = (1, 2, 4, 8, 15, 30, *[60] * 30)
_LISTING_PAUSES = (1, 2, 4, 8)
_CHARGE_PAUSES = (0.5, 1, 2, 4, 8)
_RATE_LIMIT_PAUSE = 15
_LONGEST_POLL_PAUSE = 15
_POLLS_PER_SEARCH = 5

_PROGRESS = {"done": 0, "running": 1, "queued": 2, "failed": 3}

Value = TypeVar("Value")


def pause(seconds: float) -> None:
    time.sleep(seconds)


class Courier:
    def __init__(self, provider: Provider, journal: Journal, report: Callable[[str], None]) -> None:
        self._provider = provider
        self._journal = journal
        self._report = report
        self._has_warned = False

    def patiently(
        self, call: Callable[[], Value], pauses: tuple[float, ...] = FAULT_PAUSES
    ) -> Value:
        """Repeat a call that costs nothing until its fault has passed."""
        waits = iter(pauses)
        while True:
            try:
                return call()
            except PassingFault as fault:
                self._wait_out(fault, waits)

    def send(self, record: Record, request: Job) -> None:
        """Submit, and after a fault submit again only if no job with the tag turns up."""
        waits = iter(FAULT_PAUSES)
        while record.job_id is None:
            try:
                job_id = self._provider.submit(
                    request.tasks, request.shots, record.tag, record.limit
                )
            except PassingFault as fault:
                self._wait_out(fault, waits)
                self.locate(record, () if isinstance(fault, RateLimited) else _LISTING_PAUSES)
            except (RunError, InputError):
                # The client repeats a submit by itself, so the refusal may be of a second try.
                if self.locate(record, ()):
                    return
                record.refused = True
                self._journal.save(record)
                raise
            else:
                record.job_id, record.charges[job_id] = job_id, None
                self._journal.save(record)

    def locate(self, record: Record, pauses: tuple[float, ...] = _LISTING_PAUSES) -> bool:
        """Look for a job that may have been sent. A list can lag behind, hence the pauses."""
        for seconds in (*pauses, None):
            if not self._reconcile(record):
                self._fail(record, "may have been sent, and this provider cannot look it up")
            if record.job_id is not None or seconds is None:
                break
            pause(seconds)
        return record.job_id is not None

    def collect(self, record: Record, request: Job) -> None:
        """Wait for the job, and put its outcomes in the journal."""
        try:
            status = self._wait(record)
        except KeyboardInterrupt:
            say(
                f"Job {record.job_id} keeps its place, and is charged if it runs. "
                "The same command takes it up again."
            )
            raise
        if status.state == "failed":
            self._fail(record, status.detail)
        outcomes = self.patiently(lambda: self._provider.outcomes(str(record.job_id)))
        if outcomes[:, : request.shots].shape != (request.rows, request.shots):
            asked = f"{request.rows} rows of {request.shots} shots"
            self._fail(record, f"returned outcomes of shape {outcomes.shape} for {asked}")
        self._journal.write_outcomes(record, outcomes[:, : request.shots])
        self.settle([record], _CHARGE_PAUSES)

    def settle(self, records: list[Record], pauses: tuple[float, ...] = ()) -> None:
        """Note the charges that have become final. The others go on counting at their limit."""
        for record in records:
            for job_id in [job for job, seconds in record.charges.items() if seconds is None]:
                for seconds in (*pauses, None):
                    try:
                        record.charges[job_id] = self._provider.charge(job_id, record.estimate)
                    except (PassingFault, RunError):
                        break
                    if record.charges[job_id] is not None or seconds is None:
                        break
                    pause(seconds)
                self._journal.save(record)

    def _wait(self, record: Record) -> Status:
        shown = None
        for poll in count():
            if poll % _POLLS_PER_SEARCH == 0:
                self._stop_doubles(record)
            job_id = str(record.job_id)
            status = self._status(job_id)
            if status != shown and status.state != "failed":
                detail = f" ({status.detail})" if status.detail else ""
                self._report(f"Job {record.number}, id {job_id}: {status.state}{detail}")
                shown = status
            if status.state in ("queued", "running"):
                pause(min(0.5 + poll / 4, _LONGEST_POLL_PAUSE))
                continue
            self._stop_doubles(record)
            if record.job_id == job_id:
                break
        return status

    def _stop_doubles(self, record: Record) -> None:
        """A refusal here must not keep the user from results that are paid for."""
        try:
            self._reconcile(record)
        except Refused as refusal:
            if not self._has_warned:
                say(
                    f"Doubles of job {record.job_id} could not be found or cancelled, so look for "
                    f"the tag {record.tag} in the list of your jobs. {refusal}"
                )
            self._has_warned = True

    def _reconcile(self, record: Record) -> bool:
        """Keep the furthest of the jobs with the tag, or else the oldest, and cancel the others.

        Returns whether the provider can look jobs up at all.
        """
        found = self.patiently(lambda: self._provider.find(record.tag))
        if found is None:
            return False
        jobs = list(dict.fromkeys([*found, *record.charges]))
        states = {job: self._status(job).state for job in jobs} if len(jobs) > 1 else {}
        jobs.sort(key=lambda job: _PROGRESS[states.get(job, "queued")])
        if jobs and (jobs[0] != record.job_id or len(jobs) > len(record.charges)):
            record.job_id = jobs[0]
            record.charges = {job: record.charges.get(job) for job in jobs}
            self._journal.save(record)
        for double in jobs[1:]:
            if states[double] in ("queued", "running"):
                self.patiently(partial(self._provider.cancel, double))
                self._report(f"Cancelled job {double}, a double of job {record.job_id}.")
        return True

    def _status(self, job_id: str) -> Status:
        """A job that counts as lost is paid for again, so one "unknown" is not believed."""
        ask = partial(self._provider.status, job_id)
        for seconds in _LISTING_PAUSES:
            if (status := self.patiently(ask)).state != "unknown":
                return status
            pause(seconds)
        return Status("failed", status.detail)

    def _wait_out(self, fault: PassingFault, waits: Iterator[float]) -> None:
        seconds = next(waits, None)
        if seconds is None:
            raise RunError(f"{fault}, and waiting did not help.") from None
        if isinstance(fault, RateLimited):
            seconds = max(seconds, _RATE_LIMIT_PAUSE)
        self._report(f"{fault}. Trying again in {seconds:g} s.")
        pause(seconds)

    def _fail(self, record: Record, what: str) -> None:
        record.failure = what
        self._journal.save(record)
        self.settle([record], _CHARGE_PAUSES)
        named = f"Job {record.number}" + (f" (id {record.job_id})" if record.job_id else "")
        raise RunError(f"{named} {what.rstrip('.:')}. A resume sends this one job again.") from None
