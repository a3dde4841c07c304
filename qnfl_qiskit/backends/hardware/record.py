"""What is known of one paid request: its submits, their jobs and their charges."""

import math
from dataclasses import dataclass, field
from typing import Any


def with_margin(seconds: float) -> float:
    """Neither an estimate nor a time limit is exact: a job is stopped some time after its limit."""
    return seconds + max(1.0, seconds / 10)


@dataclass
class Record:
    """One request, with every attempt to have it run.

    Attributes:
        limit: The longest time limit that it was sent with, in seconds.
        submits: The limit of each submit that has, or may have, left a job.
        job_id: The job whose outcomes are awaited, or were used.
        charges: Seconds for each job that is known; None until the figure is final.
        failure: Why no job is awaited.
        shots_read: For each row, where a device returned unequal numbers.
        arrival: Counts the shared jobs in the order in which their outcomes came.
    """

    number: int
    tag: str
    request: dict[str, Any]
    estimate: float
    limit: int = 0
    submits: list[int] = field(default_factory=list)
    job_id: str | None = None
    charges: dict[str, float | None] = field(default_factory=dict)
    failure: str | None = None
    shots_read: list[int] | None = None
    arrival: int | None = None

    @property
    def is_shared(self) -> bool:
        return "seats" in self.request

    @property
    def lines(self) -> int:
        """Its lines of outcomes: one for each row of each of the circuits side by side."""
        return sum(map(math.prod, self.request["rows"])) if self.is_shared else self.rows

    @property
    def rows(self) -> int:
        return sum(count for count, _ in self.request["rows"])

    @property
    def shots(self) -> int:
        return self.request["shots"]

    @property
    def unanswered(self) -> int:
        """How many submits may have left a job that is not known."""
        return len(self.submits) - len(self.charges)

    @property
    def is_live(self) -> bool:
        """Whether it has outcomes, or may get them without another submit."""
        return self.failure is None and (self.job_id is not None or self.unanswered > 0)

    @property
    def open_limits(self) -> list[int]:
        """The limits of the submits whose charge is not final, taking them to be the longest."""
        final = sum(seconds is not None for seconds in self.charges.values())
        return sorted(self.submits)[final:]

    @property
    def stated_charges(self) -> dict[str, float]:
        """The final charges, but for those that were never told and count at their most."""
        untold = (None, with_margin(self.limit))
        return {
            job: seconds or 0.0 for job, seconds in self.charges.items() if seconds not in untold
        }

    @property
    def charged_seconds(self) -> float:
        """The charges that are known, with the estimate for a job whose figure is not final."""
        known = sum(seconds or 0.0 for seconds in self.charges.values())
        pending = self.job_id is not None and self.charges[self.job_id] is None
        return known + self.estimate * pending

    def add_jobs(self, ids: list[str]) -> None:
        self.charges = dict.fromkeys(ids) | self.charges
        self.submits += [self.limit] * -self.unanswered  # doubles that no submit accounts for
