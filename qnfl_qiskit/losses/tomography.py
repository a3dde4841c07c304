"""The loss from one job that measures the outputs alone, whether they are pure or mixed."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan, Request, ask
from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.randomized import basis_angles, measured_in_bases
from qnfl_qiskit.circuits.tomography import TOMOGRAPHY, Tomogram, axis_settings
from qnfl_qiskit.compiling.purification import MAX_PURIFIED_QUBITS, PURIFIED, prepare_purified
from qnfl_qiskit.data.mixed.distances import Distances, LossSpan
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.losses.measured import MeasuredLoss
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.threads import one_blas_thread

_REDRAWS = 48


class MeasuredOutputs:
    """The job that estimates states of `qubits` qubits, which `prepare` gives circuits for."""

    def __init__(
        self, prepare: Callable[[], Sequence[QuantumCircuit]], samples: int, qubits: int
    ) -> None:
        if qubits > MAX_PURIFIED_QUBITS:
            raise InputError(
                f"Tomography takes outputs of up to {MAX_PURIFIED_QUBITS} qubits, reference "
                f"included, and these have {qubits}. Use a lower rank, or train without shots."
            )
        require_memory(100 * samples * 6**qubits, "Tomography", "Use fewer qubits or samples.")
        self.qubits, self.rows, self._angles = qubits, 2 * 3**qubits * samples, basis_angles(qubits)
        self.circuits = Circuits(
            "output",
            lambda: [measured_in_bases(each, self._angles) for each in prepare()],
            qubits,
            compared="rows",
        )

    def measure(self, *purchases: int) -> Tomogram:
        part = Part(self.circuits, self._angles[:], axis_settings(self.qubits))
        jobs = [ask(Request([part], shots)) for shots in purchases]
        return Tomogram.of(list(map(Counts.joined, zip(*jobs, strict=True))))


class TomographyLoss(MeasuredLoss):
    """The ansatz never runs on the device. The first estimate asks for counts, and all use them.

    The outputs' purity, which no angle changes, is taken from the pairs.
    """

    overlap = TOMOGRAPHY
    preparation = PURIFIED
    data: Any

    def __init__(
        self, data: Any, ansatz: LoweredCircuit, is_noisy: bool, shots: int | None = None
    ) -> None:
        mixed: Any = MixedSet.like(data, data.states()[1]) if data.has_phases else data
        super().__init__(mixed, ansatz, is_noisy, shots)
        self.outputs = MeasuredOutputs(
            lambda: [prepare_purified(each, data.dimension, is_noisy) for each in data.states()[1]],
            len(data),
            data.system_qubits + data.reference_qubits,
        )
        self.circuits = self.outputs.circuits
        self.tomogram: Tomogram | None = None

    @property
    def span(self) -> LossSpan:
        return self.data.span

    def running(self) -> AbstractContextManager[object]:
        return one_blas_thread(4**self.outputs.qubits, beside_engine=True)

    def measured(self, *purchases: int) -> Tomogram:
        """Unless that is done, run a job for each of these numbers of shots for a setting."""
        self.tomogram = self.tomogram or self.outputs.measure(*purchases or [self._shots_a_row])
        return self.tomogram

    def value(self, parameters: np.ndarray) -> float:
        return self.value_and_gradient(parameters)[0]

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        distances, offset = self._distances(self.measured().states)
        sweep = self.engine.apply(parameters)
        value, cotangent = distances.loss_and_cotangent(sweep.output)
        return value + offset, sweep.vjp(cotangent)

    def estimate(self, parameters: np.ndarray) -> Estimate:
        return self._estimate(self.engine.apply(parameters).output)

    def plan_measurement(self, parameters: np.ndarray) -> Plan:
        return Plan(self.circuits, [Batch(1, self.outputs.rows, self._shots_a_row)])

    def measure(self, parameters: np.ndarray, shots: int | None = None) -> Measurement:
        """The floor is what the same counts give the best unitary, so it costs no shot."""
        floor = Estimate(self.span.floor, 0.0)
        if self.is_noisy:
            floor = self._estimate(self.data.known_outputs)
        return Measurement(self.estimate(parameters), floor, self.span.goal(1))

    @property
    def _shots_a_row(self) -> int:
        return max(1, self.shots * len(self.data) // self.outputs.rows)

    @cached_property
    def _top(self) -> float:
        return float(self.data.distances(self.data.geometry.basis).tops.mean())

    def _distances(self, estimates: np.ndarray) -> tuple[Distances, float]:
        """Shot noise inflates the estimates' purity. Adding the offset takes that out."""
        distances = Distances(self.data.roots, estimates, 0.0, self.data.geometry.basis)
        return distances, self._top - float(distances.tops.mean())

    def _estimate(self, outputs: np.ndarray) -> Estimate:
        def loss(estimates: np.ndarray) -> float:
            distances, offset = self._distances(estimates)
            return distances.loss(outputs) + offset

        tomogram, rng = self.measured(), np.random.default_rng(self.seed)
        value = loss(tomogram.states)
        errors = [loss(tomogram.redrawn(rng)) - value for _ in range(_REDRAWS)]
        return Estimate(value, float(np.sqrt(np.mean(np.square(errors)))))
