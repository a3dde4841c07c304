"""What jobs on a device will cost."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from qnfl_qiskit.backends.hardware.provider import Destination
from qnfl_qiskit.backends.jobs import Load
from qnfl_qiskit.backends.requests import Outlook
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB
from qnfl_qiskit.compiling.native import CircuitCost
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError

# Circuits that run without an error less often than this return noise.
PURE_NOISE = 0.05
REHEARSAL = "none, since this is a model"
"""The instance of a plan that costs nothing."""


class Declined(InputError):
    """The user did not confirm the plan, and nothing was sent."""


@dataclass(frozen=True)
class Order:
    """Jobs that are yet to be sent to one device, with the estimates of their device time.

    Attributes:
        cost: That of the circuit with the least chance of running without an error.
        quota: The seconds that the paying instance has left.
    """

    destination: Destination
    has_price: bool
    load: Load
    seconds: float
    longest_seconds: float
    cost: CircuitCost
    quota: float
    outlook: Outlook = Outlook()  # noqa: RUF009
    side_by_side: int = 1

    def times(self, factor: float) -> "Order":
        """Return the order of so many times the trials, in the same jobs."""
        jobs, *sizes = self.load
        load = Load(jobs, *(round(factor * size) for size in sizes))
        more = (factor - 1) * (self.seconds - jobs * SECONDS_PER_JOB)
        longest = self.longest_seconds * (1 + more / self.seconds)
        return replace(self, load=load, seconds=self.seconds + more, longest_seconds=longest)

    def at_least(self, seconds: float) -> "Order":
        """Allow for a job that has been seen to take so long."""
        more = max(0.0, seconds - self.longest_seconds)
        return replace(
            self, seconds=self.seconds + more, longest_seconds=self.longest_seconds + more
        )


@dataclass(frozen=True, repr=False)
class Quote(Summary):
    """What `confirm` is given. `seconds` estimates the device time, or is None without a price."""

    device: str
    instance: str
    plan: str
    jobs: int
    circuits: int
    shots: int
    seconds: float | None
    spent_seconds: float
    max_qpu_seconds: float | None
    spent_shots: int
    max_shots: int | None
    folder: str
    success: float
    """The worst circuit's chance of running without an error."""
    qubits: int
    two_qubit_gates: int
    side_by_side: int
    """The most circuits that run at once. `circuits` and `shots` count them as one."""
    quota_seconds: float | None
    expected_error: float | None
    """The infidelity that shot noise will leave; in a study, the worst."""
    expected_risk: float | None
    """The mean risk that perfect training on these data leaves; in a study, the worst."""
    warnings: tuple[str, ...]
    preparation: str | None
    """What makes the outputs."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _title(self) -> str:
        return "Plan for a rehearsal" if self.instance == REHEARSAL else "Plan for a real device"

    def _rows(self) -> Sequence[Sequence[str]]:
        rows = [
            ("device", self.device),
            ("instance", self.instance),
            ("plan", self.plan),
            ("jobs", f"{self.jobs:,}"),
            ("circuits", f"{self.circuits:,}"),
            ("shots", f"{self.shots:,}"),
            ("each circuit", f"{self.qubits} qubits, {self.two_qubit_gates:,} two-qubit gates"),
        ]
        if self.side_by_side > 1:
            rows.append(("side by side", f"up to {self.side_by_side}, which share each shot"))
        if self.preparation is not None:
            rows.append(("outputs", f"by {self.preparation}"))
        if self.expected_error is not None:
            rows.append(("error to expect", f"about {self.expected_error:.1g}, from shot noise"))
        if self.expected_risk is not None:
            rows.append(("risk these data leave", f"{self.expected_risk:.2g}"))
        if self.seconds is not None:
            spent = f", of which {self.spent_seconds:,.1f} s are spent" * bool(self.spent_seconds)
            rows.append(("device time", f"about {self.seconds:,.1f} s"))
            if self.max_qpu_seconds is not None:
                rows.append(("cap", f"{self.max_qpu_seconds:g} s{spent}"))
        if self.quota_seconds is not None:
            rows.append(("quota", f"{self.quota_seconds:,.0f} s left"))
        if self.max_shots is not None:
            spent = f", of which {self.spent_shots:,} are spent" * bool(self.spent_shots)
            rows.append(("cap in shots", f"{self.max_shots:,}{spent}"))
        return [*rows, ("folder", self.folder)]

    def _notes(self) -> Sequence[str]:
        if self.success >= PURE_NOISE:
            return self.warnings
        return [
            *self.warnings,
            f"These circuits are too deep: {self.success:.1%} of the shots would run without an "
            "error, so the device would return noise. `qnfl transpile` shows their sizes.",
        ]
