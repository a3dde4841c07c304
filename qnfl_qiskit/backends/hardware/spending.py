"""What a run on a device will cost, and what it has cost."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import USUAL_REPETITION_DELAY
from qnfl_qiskit.backends.hardware.journal import JOURNAL, Journal
from qnfl_qiskit.compiling.native import circuit_cost
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError

SECONDS_PER_JOB = 2.0
# Circuits that run without an error less often than this return noise.
PURE_NOISE = 0.05
OPEN_CHARGES = "A charge that is not final counts at its job's time limit, so this may pass later."


class Declined(InputError):
    """The user did not confirm the plan, and nothing was sent."""


@dataclass(frozen=True, repr=False)
class Quote(Summary):
    """A plan's price, which `confirm` is given. `seconds` is an estimate of its device time."""

    device: str
    instance: str
    plan: str
    jobs: int
    shots: int
    seconds: float
    spent_seconds: float
    max_qpu_seconds: float
    folder: str
    success: float
    """The worst circuit's chance of running without an error."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _title(self) -> str:
        return "Plan for a real device"

    def _rows(self) -> Sequence[Sequence[str]]:
        spent = f", of which {self.spent_seconds:,.1f} s are spent" if self.spent_seconds else ""
        return [
            ("device", self.device),
            ("instance", self.instance),
            ("plan", self.plan),
            ("jobs", f"{self.jobs:,}"),
            ("shots", f"{self.shots:,}"),
            ("device time", f"about {self.seconds:,.1f} s"),
            ("cap", f"{self.max_qpu_seconds:g} s{spent}"),
            ("folder", self.folder),
        ]

    def _notes(self) -> Sequence[str]:
        if self.success >= PURE_NOISE:
            return ()
        return [
            f"These circuits are too deep: {self.success:.1%} of the shots would run without an "
            "error, so the device would return noise. `qnfl transpile` shows their sizes."
        ]


def estimate_seconds(
    circuits: Sequence[QuantumCircuit],
    target: Target,
    *,
    jobs: int,
    shots: int,
    repetition_delay: float = USUAL_REPETITION_DELAY,
) -> float:
    """Estimate, by IBM's rule, the device time of `shots` spread evenly over compiled circuits."""
    duration = sum(circuit_cost(each, target).duration or 0.0 for each in circuits) / len(circuits)
    return jobs * SECONDS_PER_JOB + shots * (repetition_delay + duration)


def spent_seconds(folder: str | Path) -> float:
    """Return the device time that counts against a cap, over all journals below `folder`."""
    return sum(Journal(path.parent).committed_seconds for path in Path(folder).rglob(JOURNAL))
