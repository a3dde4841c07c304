"""The type of all training methods, and what one hands back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.kept import KeptCounts
from qnfl_qiskit.backends.requests import Plan
from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.optimize.monitor import Callback, Monitor, State, StopReason
from qnfl_qiskit.storage.identity import Identity

ObjectiveT = TypeVar("ObjectiveT", bound=Objective)
MonitorT = TypeVar("MonitorT", bound=Monitor)

CUT_SHORT = (StopReason.INTERRUPTED, StopReason.CALLBACK)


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
    systematic_error: float | None = None
    misfit: float | None = None
    overlap: str | None = None
    preparation: str | None = None
    cz: int | None = None
    kept_counts: KeptCounts | None = None
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
    device: str | None = None
    seconds: float = 0.0
    starts: int = 1
    remarks: list[str] = field(default_factory=list)


class Method(ABC, Generic[ObjectiveT, MonitorT]):
    """One training by one optimizer. It sees the objective, and neither a runner nor a folder."""

    name: str
    goes_on_from_angles: bool
    """Whether a run that was cut short can go on from its angles. If not, it is replayed."""
    may_change: tuple[str, ...] = ()
    """The options that a saved run may go on with at another value."""
    feels_conditioning = True
    """Whether ill-conditioned data can leave a large risk behind a small loss."""
    usual_evaluations = 500
    earlier: Mapping[str, Any] = {}
    """What its folder says of how the run began: see `Manifest.earlier`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options

    @classmethod
    @abstractmethod
    def runs_on(cls, backend: Backend) -> bool: ...

    @classmethod
    def obstacle(cls, problem: Any, options: Mapping[str, Any]) -> str | None:
        """Name what is measured, if the method is not meant for that. It is then passed over."""
        return None

    def objection(self, problem: Any) -> str | None:
        """Say why this method cannot train the problem, and what to do, if that is so."""
        return None

    @property
    def identity(self) -> Identity:
        return Identity({"optimizer": self.name})

    @property
    def defaults(self) -> Mapping[str, Any]:
        """Its own values for options that were left out, where spelling them out is the same."""
        return {}

    def option(self, name: str) -> Any:
        return self.defaults.get(name) if self.options[name] is None else self.options[name]

    def start(self, ansatz: LoweredCircuit, rng: np.random.Generator) -> np.ndarray:
        return starting_angles(ansatz, rng)

    @property
    def is_top_up(self) -> bool:
        return bool(self.earlier.get("budgets"))

    def can_top_up(self, objective: ObjectiveT, budget: int | None) -> bool:
        """Whether it can go on from a run that had this budget, and buy only the rest."""
        return False

    def plan(self, objective: ObjectiveT) -> Plan | None:
        """Return the most that `run` and `conclude` will ask for, or None without shots."""
        return None

    @abstractmethod
    def monitor(
        self, objective: ObjectiveT, state: State, callback: Callback | None, progress: bool | None
    ) -> MonitorT: ...

    @abstractmethod
    def run(self, objective: ObjectiveT, monitor: MonitorT, rng: np.random.Generator) -> None:
        """Train from `monitor.angles`, until the monitor stops it or there is no more to do."""

    @abstractmethod
    def conclude(self, objective: ObjectiveT, monitor: MonitorT) -> Outcome:
        """Judge where the run has ended."""

    def can_go_on(self, reason: StopReason, state: State) -> bool:
        """Whether a saved run that ended so has anything left to do."""
        return reason in CUT_SHORT
