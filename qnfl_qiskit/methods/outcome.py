"""What a training method hands back."""

from dataclasses import dataclass, field

import numpy as np

from qnfl_qiskit.optimize.monitor import StopReason


@dataclass(kw_only=True, repr=False, eq=False)
class Outcome:
    """Where a run ended. `remarks` are sentences for the user, such as why it did not converge."""

    parameters: np.ndarray
    loss: float
    converged: bool
    stop_reason: StopReason
    history: list[float]
    evaluations: int
    stderr: float = 0.0
    noise_floor: float = 0.0
    noise_floor_stderr: float = 0.0
    fit_error: float | None = None
    overlap: str | None = None
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
    remarks: list[str] = field(default_factory=list)
