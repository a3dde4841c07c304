"""IBM's rule for the time that jobs take on a device."""

from collections.abc import Sequence

from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.devices import USUAL_REPETITION_DELAY
from qnfl_qiskit.compiling.native import circuit_cost

SECONDS_PER_JOB = 2.0


def estimate_seconds(
    circuits: Sequence[QuantumCircuit],
    target: Target,
    *,
    jobs: int,
    shots: int,
    repetition_delay: float = USUAL_REPETITION_DELAY,
) -> float:
    """Estimate the device time of `shots` spread evenly over compiled circuits."""
    duration = sum(circuit_cost(each, target).duration or 0.0 for each in circuits) / len(circuits)
    return jobs * SECONDS_PER_JOB + shots * (repetition_delay + duration)
