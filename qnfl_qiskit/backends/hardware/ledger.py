"""What may still be spent. Every job of a run or a study passes these checks, and no others."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.hardware.record import Record, with_margin
from qnfl_qiskit.backends.hardware.spending import Declined, Order, Quote
from qnfl_qiskit.backends.requests import Outlook
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB
from qnfl_qiskit.backends.work import Wallet
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError, RunError, check_count, check_nonnegative
from qnfl_qiskit.support.progress import say

# A job that hits its time limit is paid for and lost, so the limit is well above the estimate.
_LIMIT_FACTOR = 4
_LIMIT_SLACK = 10
_LONGEST_JOB_SECONDS = 3 * 3600


class Ledger(Wallet):
    """A wallet in use, with the journals that count against its caps. Each is read once."""

    def __init__(self, wallet: Wallet, usual_seconds: float, folder: Path | None) -> None:
        seconds, shots = wallet.max_qpu_seconds, wallet.max_shots
        self.max_qpu_seconds: float = (
            usual_seconds if seconds is None else check_nonnegative("max_qpu_seconds", seconds)
        )
        self.max_shots = None if shots is None else check_count("max_shots", shots, 0)
        self.confirm = wallet.confirm
        self.journals: dict[Path, Journal] = {}
        self.folder = folder
        self._approved_shots: int | None = None

    def journal(self, run: Path | None) -> Journal:
        if run is None:
            return Journal(None)
        if run not in self.journals:
            self.journals[run] = Journal(run)
        return self.journals[run]

    @property
    def spent_seconds(self) -> float:
        """The most that can have been charged."""
        final = sum(seconds or 0.0 for each in self._records for seconds in each.charges.values())
        return final + self._held(limit for each in self._records for limit in each.open_limits)

    @property
    def spent_shots(self) -> int:
        return sum(len(each.submits) * each.rows * each.shots for each in self._records)

    def covers(self, order: Order) -> bool:
        """Whether it has been approved. Where no cap bounds the price, consent ends with a plan."""
        if self._approved_shots is None:
            return False
        return self._is_capped(order) or self.spent_shots + order.load.shots <= self._approved_shots

    def approve(self, orders: Sequence[Order]) -> None:
        """Show one quote for all the orders, check them, and ask."""
        quote = self.quote(orders)
        say(repr(quote))
        self.check(orders)
        if self.confirm is None and not all(map(self._is_capped, orders)):
            raise InputError(
                f"The price of {quote.shots:,} shots on {quote.device} is unknown, so they were "
                "not sent. Look it up, and then cap the shots with max_shots, or give confirm a "
                "function that returns true for this plan."
            )
        if self.confirm is not None and not self.confirm(quote):
            raise Declined("The plan was not confirmed, so nothing was sent.")
        self._approved_shots = quote.spent_shots + quote.shots

    def check(self, orders: Sequence[Order]) -> None:
        """Refuse orders that are past a cap or a quota."""
        quote = self.quote(orders)
        if self.max_shots is not None and quote.spent_shots + quote.shots > self.max_shots:
            spent = f", with {quote.spent_shots:,} spent" if quote.spent_shots else ""
            raise InputError(
                f"{quote.shots:,} shots are to run on {quote.device}, and max_shots is "
                f"{self.max_shots:,}{spent}. They were not sent. Ask for fewer, or raise max_shots "
                f"(--max-shots) to {quote.spent_shots + quote.shots:,} or more."
            )
        self._check_time(orders, quote)
        for instance, order in {each.destination.instance_id: each for each in orders}.items():
            seconds = self._seconds([o for o in orders if o.destination.instance_id == instance])
            if seconds > order.quota:
                raise RunError(
                    f"The instance {order.destination.instance} has {order.quota:,.0f} s of its "
                    f"quota left, and the jobs to come need about {seconds:,.1f} s. They were not "
                    "sent. Run the same command when the quota is renewed, or name another "
                    "instance."
                )

    def time_limit(self, record: Record) -> int:
        """Return the limit of a job that has been checked. It grows if an earlier try took long."""
        tries = (record.limit if each is None else each for each in record.charges.values())
        wanted = _LIMIT_FACTOR * max([record.estimate, *tries]) + _LIMIT_SLACK + 2 * self._excess
        left = self.max_qpu_seconds - self.spent_seconds
        room = min(left - max(1.0, self._overrun), left * 10 / 11)  # the inverse of `_held`
        return math.floor(min(math.ceil(wanted), room + 1e-9, _LONGEST_JOB_SECONDS))

    def _check_time(self, orders: Sequence[Order], quote: Quote) -> None:
        """The longest job needs a limit above its estimate, and room to overrun that limit."""
        seconds, spent = self._seconds(orders), quote.spent_seconds
        longest = max(order.longest_seconds for order in orders) + self._excess
        needed = spent + (seconds - longest) + self._held([math.ceil(with_margin(longest))])
        if needed <= self.max_qpu_seconds:
            return
        is_overhead = quote.jobs > 2 and quote.jobs * SECONDS_PER_JOB > seconds / 2
        fewer = f"steps or trials, at {SECONDS_PER_JOB:g} s a job" if is_overhead else "shots"
        raise InputError(
            f"{quote.shots:,} shots in {counted(quote.jobs, 'job')} need about {seconds:,.1f} s "
            f"and a margin on {quote.device}, and max_qpu_seconds is {self.max_qpu_seconds:g}"
            + (f", with {spent:,.1f} s spent" if spent else "")
            + f". They were not sent. Ask for fewer {fewer}, or raise max_qpu_seconds "
            f"(--max-qpu-seconds) to {math.ceil(needed):,} or more.{self._why_so_much()}"
        )

    def _why_so_much(self) -> str:
        if lost := sum(record.unanswered for record in self._records):
            return (
                f" The time spent includes the limit of {counted(lost, 'submit')} without an "
                "answer, which may have left a job."
            )
        if any(record.open_limits for record in self._records):
            return " A charge that is not final counts at its job's limit, so this may pass later."
        return ""

    def quote(self, orders: Sequence[Order]) -> Quote:
        def names(key: str) -> str:
            return ", ".join(dict.fromkeys(getattr(order.destination, key) for order in orders))

        has_price = any(order.has_price for order in orders)
        worst = min((order.cost for order in orders), key=lambda cost: cost.success)
        outlook = Outlook.worst([order.outlook for order in orders])
        quota = min(order.quota for order in orders)
        return Quote(
            device=names("name"),
            instance=names("instance"),
            plan=names("plan"),
            jobs=sum(order.load.jobs for order in orders),
            circuits=sum(order.load.rows for order in orders),
            shots=sum(order.load.shots for order in orders),
            seconds=self._seconds(orders) if has_price else None,
            spent_seconds=self.spent_seconds,
            max_qpu_seconds=self.max_qpu_seconds if self.max_qpu_seconds < math.inf else None,
            spent_shots=self.spent_shots,
            max_shots=self.max_shots,
            folder=str(self.folder),
            success=worst.success,
            qubits=worst.qubits,
            two_qubit_gates=worst.two_qubit_gates,
            side_by_side=max(order.side_by_side for order in orders),
            preparation=outlook.preparation,
            quota_seconds=quota if quota < math.inf else None,
            expected_error=outlook.error,
            expected_risk=outlook.risk,
            warnings=outlook.warnings,
        )

    def _is_capped(self, order: Order) -> bool:
        return order.has_price or self.max_shots is not None

    def _seconds(self, orders: Sequence[Order]) -> float:
        excess = self._excess
        return sum(order.seconds + order.load.jobs * excess for order in orders)

    def _held(self, limits: Iterable[int]) -> float:
        """Return the most that jobs with these time limits can be charged."""
        overrun = self._overrun
        return sum(max(with_margin(limit), limit + overrun) for limit in limits)

    @property
    def _records(self) -> list[Record]:
        return [record for journal in self.journals.values() for record in journal.records]

    @property
    def _excess(self) -> float:
        """How far finished jobs were charged above their estimates, which later ones expect too."""
        excesses = [
            charge - record.estimate
            for record in self._records
            if record.failure is None and (charge := record.stated_charges.get(str(record.job_id)))
        ]
        return max(0.0, sum(excesses) / len(excesses)) if excesses else 0.0

    @property
    def _overrun(self) -> float:
        """The furthest that a job has been charged past its time limit."""
        overruns = (c - each.limit for each in self._records for c in each.stated_charges.values())
        return max(overruns, default=0.0)
