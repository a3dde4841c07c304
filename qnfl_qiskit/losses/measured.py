"""What every loss of an ansatz on shots offers, however it measures."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from qnfl_qiskit.backends.requests import Circuits, Plan
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.protocol import Engine
from qnfl_qiskit.losses.objective import ESTIMATE_SHOTS, Measurement, Objective


class MeasuredLoss(Objective):
    """`shots` is the number for each sample in one estimate."""

    circuits: Circuits
    overlap: str

    def __init__(
        self, data: TrainingSet, ansatz: LoweredCircuit, is_noisy: bool, shots: int | None = None
    ) -> None:
        self.data, self.ansatz = data, ansatz
        self.is_noisy, self.shots = is_noisy, shots or ESTIMATE_SHOTS

    @cached_property
    def engine(self) -> Engine:
        """The ansatz on the known subspace's basis."""
        return engine_for(self.ansatz, self.data.geometry.basis)

    @property
    def measured_circuits(self) -> int:
        """How many circuits measure a trained ansatz: none if it never runs on the device."""
        return 0

    @property
    def unknowns(self) -> int:
        """How many real numbers the counts have to fix."""
        return min(self.data.geometry.unknowns, self.ansatz.num_parameters)

    @property
    def is_free(self) -> bool:
        """Whether the ansatz has angles enough for whatever a target does to the inputs."""
        return self.unknowns == self.data.geometry.unknowns

    def value(self, parameters: np.ndarray) -> float:
        return self.estimate(parameters).value

    @abstractmethod
    def estimate(self, parameters: np.ndarray) -> Estimate: ...

    @abstractmethod
    def plan_measurement(self, parameters: np.ndarray) -> Plan: ...

    @abstractmethod
    def measure(self, parameters: np.ndarray, shots: int | None = None) -> Measurement: ...

    def true_error(self, parameters: np.ndarray) -> float | None:
        """Where a measurement is too coarse to judge a run: its infidelity, from the pairs."""
        return None
