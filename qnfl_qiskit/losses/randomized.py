"""The loss from the outputs alone, measured in random local bases. One job serves all angles."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan
from qnfl_qiskit.circuits import randomized
from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.outcomes import OutcomeModel
from qnfl_qiskit.circuits.overlap import Probing
from qnfl_qiskit.compiling.preparation import empty_circuit, product_angles
from qnfl_qiskit.compiling.samples import SamplePair
from qnfl_qiskit.losses.objective import Measurement
from qnfl_qiskit.losses.on_shots import Evidence, OnShots
from qnfl_qiskit.losses.shadows import Shadows
from qnfl_qiskit.support.seeds import stream

_FEWEST_SETTINGS = 16
_HELD_BACK = 0.1


class RandomizedLoss(OnShots):
    """The ansatz never runs on the device. The first estimate asks for counts, and later ones reuse
    them."""

    overlap = randomized.RANDOMIZED
    probing = Probing(rounds=1, shots=200, power=1, final_shots=0, max_unknowns=65_535)
    _shadows: Shadows | None = None

    @cached_property
    def circuits(self) -> Circuits:  # type: ignore[override]
        return Circuits("output", lambda: self._circuits_of(self.pairs), self.width)

    @cached_property
    def _input_angles(self) -> ParameterVector:
        return ParameterVector("input", 2 * self.data.system_qubits)

    @cached_property
    def _bases(self) -> ParameterVector:
        return randomized.basis_angles(max(pair.input_circuit.num_qubits for pair in self.pairs))

    @cached_property
    def _shared_inputs(self) -> np.ndarray | None:
        """Each input's angles, where all are products that one circuit can take to its output."""
        if len(self.pairs) == 1 or any(pair.target is None for pair in self.pairs):
            return None
        angles = [product_angles(pair.input_matrix) for pair in self.pairs]
        return None if any(each is None for each in angles) else np.array(angles)

    def usual_settings(self) -> int:
        return max(_FEWEST_SETTINGS, math.ceil(12 * self.width / math.sqrt(len(self.data))))

    def draw(self, count: int, angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return randomized.draw_settings(count, len(self._bases) // 2, rng)

    def loss_in(self, evidence: Evidence, angles: np.ndarray) -> float:
        shadows = Shadows(evidence, self.data.geometry.basis)
        return shadows.loss(shadows.states(self.engine.apply(angles).output)).value

    def estimate(self, parameters: np.ndarray) -> Estimate:
        return self._measured().smooth_loss(self.engine.apply(parameters).output)[0]

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        shadows, sweep = self._measured(), self.engine.apply(parameters)
        loss, cotangent = shadows.smooth_loss(sweep.output)
        return loss.value, sweep.vjp(cotangent())

    def plan_measurement(self, parameters: np.ndarray) -> Plan:
        settings, shots = randomized.split_shots(self.shots)
        return Plan(self.circuits, [Batch(1, len(self.data) * settings, shots)])

    def measure(self, parameters: np.ndarray, shots: int | None = None) -> Measurement:
        return self._judged(self._measured(shots), self.engine.apply(parameters).output)

    def hold_back(
        self, evidence: Evidence, rng: np.random.Generator
    ) -> tuple[Evidence, Callable[[np.ndarray], Measurement]]:
        rest, held = zip(*(each.split(_HELD_BACK, rng) for each in evidence.counts), strict=True)
        shadows = Shadows(evidence._replace(counts=held), self.data.geometry.basis)
        return evidence._replace(counts=rest), partial(self._judged, shadows)

    def _judged(self, shadows: Shadows, outputs: np.ndarray) -> Measurement:
        """The floor is what the same counts give the pairs' own outputs, so it costs no shot."""
        floor = Estimate(0.0, 0.0)
        if self.is_noisy:
            floor = shadows.loss([pair.output_matrix.T.ravel() for pair in self.pairs])
        return Measurement(shadows.loss(shadows.states(outputs)), floor, self.pure_noise)

    def _measured(self, shots: int | None = None) -> Shadows:
        if self._shadows is None:
            count, shots = randomized.split_shots(shots or self.shots)
            settings = self.draw(count, np.empty(0), stream(self.seed, "settings"))
            self._shadows = Shadows(self.probe(settings, shots)[0], self.data.geometry.basis)
        return self._shadows

    def _circuits_of(self, pairs: Sequence[SamplePair]) -> list[QuantumCircuit]:
        states = [pair.output_circuit for pair in pairs]
        if self._shared_inputs is not None:
            shared, angles = empty_circuit(self.data.system_qubits, 0), self._input_angles
            for qubit in range(shared.num_qubits):
                shared.u(angles[2 * qubit], angles[2 * qubit + 1], 0, qubit)
            states = [shared.compose(pairs[0].target)]
        return [randomized.measured_in_bases(state, self._bases) for state in states]

    def _part(self, circuits: Circuits, settings: np.ndarray) -> Part:
        if (inputs := self._shared_inputs) is None:
            return Part(circuits, self._bases[:], settings)
        rows = [settings.repeat(len(inputs), axis=0), np.tile(inputs, (len(settings), 1))]
        return Part(circuits, [*self._bases, *self._input_angles], np.hstack(rows))

    def _evidence(
        self, inputs: Sequence[np.ndarray], rows: np.ndarray, counts: Sequence[Counts]
    ) -> Evidence:
        if len(counts) < len(inputs):
            rows, counts = rows[:: len(inputs), : 2 * counts[0].bits], counts[0].dealt(len(inputs))
        return Evidence(inputs, rows, counts, _model, self.is_noisy)


def _model(_: np.ndarray, settings: np.ndarray, rows: np.ndarray, bits: int) -> OutcomeModel:
    return randomized.model_of(settings[rows], bits)
