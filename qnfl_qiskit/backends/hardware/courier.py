"""Seeing one journalled job through to its results, whatever the network does meanwhile."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import TypeVar

from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.hardware.provider import (
    PassingFault,
    Provider,
    RateLimited,
    Refused,
    Status,
    Unanswered,
)
from qnfl_qiskit.backends.hardware.record import Record, with_margin
from qnfl_qiskit.backends.jobs import AnyJob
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

_PROGRESS = {"done": 0, "running": 1, "queued": 2}

Value = TypeVar("Value")


def pause(seconds: float) -> None:
    time.sleep(seconds)


class Courier:
    def __init__(self, provider: Provider, journal: Journal, is_quiet: bool) -> None:
        self.provider, self.journal, self.is_quiet = provider, journal, is_quiet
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

    def submit(self, record: Record, job: AnyJob, limit: int, waits: Iterator[float]) -> None:
        """Submit once. It counts from before it is sent, and until it is known to have failed."""
        record.submits.append(limit)
        record.limit, record.job_id, record.failure = max(record.limit, limit), None, None
        self.journal.save(record)
        try:
            job_id = self.provider.submit(job.tasks, job.shots, record.tag, limit)
        except (PassingFault, RunError, InputError) as error:
            if not isinstance(error, Unanswered):
                record.submits.pop()
                self.journal.save(record)
            if not isinstance(error, PassingFault):
                raise
            self._wait_out(error, waits)
        else:
            record.job_id, record.charges[job_id] = job_id, None
            self.journal.save(record)

    def locate(self, record: Record) -> bool:
        """Return whether the record has a job to wait for. One that was given up may turn up."""
        if record.job_id is not None and record.failure is None:
            return True
        is_new = record.is_live  # a list can lag behind, so a new submit is sought for a while
        for seconds in (*_LISTING_PAUSES, None) if is_new else (None,):
            can_search = self._reconcile(record)
            if record.job_id is not None and record.failure is None:
                return True
            if is_new and not can_search:
                self._fail(record, "may have been sent, and cannot be looked up")
            if seconds is not None:
                pause(seconds)
        if is_new:
            record.failure = "was submitted without an answer, and has not turned up"
            self.journal.save(record)
            self._report(f"Job {record.number} {record.failure}. It counts at its time limit.")
        return False

    def collect(self, record: Record) -> None:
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
        rows = self.patiently(lambda: self.provider.outcomes(str(record.job_id)))
        filled = sum(len(row) > 0 for row in rows)
        if not filled == len(rows) == record.lines:
            raise RunError(
                f"Job {record.job_id} returned shots for {filled:,} circuits, and {record.lines:,} "
                "were sent. It is paid for, so a resume fetches it again and does not repeat it."
            )
        self.journal.write_outcomes(record, rows)
        self._note_charges(record, _CHARGE_PAUSES)

    def settle(self) -> None:
        """Note the doubles that have turned up, and the charges that have become final."""
        for record in self.journal.records:
            if record.open_limits and len(record.submits) > 1 and self.journal.is_delivered(record):
                with suppress(RunError):  # what stays open goes on counting at its limit
                    self._reconcile(record)
            self._note_charges(record)

    def _note_charges(self, record: Record, pauses: tuple[float, ...] = ()) -> None:
        for job_id in [job for job, seconds in record.charges.items() if seconds is None]:
            for seconds in (*pauses, None):
                try:
                    charge = self.provider.charge(job_id, record.estimate)
                except (PassingFault, RunError):
                    break
                if charge is not None:
                    is_told = charge < math.inf
                    record.charges[job_id] = charge if is_told else with_margin(record.limit)
                    self.journal.save(record)
                if charge is not None or seconds is None:
                    break
                pause(seconds)

    def _wait(self, record: Record) -> Status:
        shown = None
        for poll in count():
            if poll % _POLLS_PER_SEARCH == 0:
                self._reconcile(record)
            job_id = str(record.job_id)
            status = self._status(job_id)
            if status != shown and status.state != "failed":
                detail = f" ({status.detail})" if status.detail else ""
                self._report(f"Job {record.number}, id {job_id}: {status.state}{detail}")
                shown = status
            if status.state in ("queued", "running"):
                pause(min(0.5 + poll / 4, _LONGEST_POLL_PAUSE))
                continue
            self._reconcile(record)
            if record.job_id == job_id:
                break
        return status

    @contextmanager
    def _tolerating(self, record: Record) -> Iterator[None]:
        """A refusal here must not keep the user from results that are paid for."""
        try:
            yield
        except Refused as refusal:
            if not self._has_warned:
                say(
                    f"Doubles of job {record.number} could not be found or cancelled, so look for "
                    f"the tag {record.tag} in the list of your jobs. {refusal}"
                )
            self._has_warned = True

    def _reconcile(self, record: Record) -> bool:
        """Keep the furthest of the jobs with the tag, or else the oldest, and cancel the others.

        Returns whether the provider can look jobs up at all.
        """
        found = None
        with self._tolerating(record):
            found = self.patiently(lambda: self.provider.find(record.tag))
        jobs = list(dict.fromkeys([*(found or ()), *record.charges]))
        if jobs == [record.job_id] and record.failure is None:
            return found is not None
        states = {job: self._status(job).state for job in jobs}
        new = [job for job in jobs if job not in record.charges]
        alive = [job for job in jobs if states[job] != "failed"]
        alive.sort(key=lambda job: _PROGRESS[states[job]])
        if (alive or new) and not self.journal.is_delivered(record):
            record.job_id, record.failure = (alive or new)[0], None
        if alive or new:
            record.add_jobs(new)
            self.journal.save(record)
        for double in alive:
            if double != record.job_id and states[double] != "done":
                with self._tolerating(record):
                    self.patiently(partial(self.provider.cancel, double))
                    self._report(f"Cancelled job {double}, a double of job {record.job_id}.")
        return found is not None

    def _status(self, job_id: str) -> Status:
        """A job that counts as lost is paid for again, so one "unknown" is not believed."""
        ask = partial(self.provider.status, job_id)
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

    def _report(self, message: str) -> None:
        if not self.is_quiet:
            say(message)

    def _fail(self, record: Record, what: str) -> None:
        record.failure = what
        self.journal.save(record)
        self._note_charges(record, _CHARGE_PAUSES)
        named = f"Job {record.number}" + (f" (id {record.job_id})" if record.job_id else "")
        raise RunError(f"{named} {what.rstrip('.:')}. A resume sends this one job again.") from None
