"""The risk itself, measured on a device: the target, and then the trained circuit undone.

On random product inputs, the number of qubits that fail to return gives the process fidelity.
Each circuit followed by its own inverse shows what noise takes from that (Proctor, Seritan,
Nielsen, Rudinger, Young, Blume-Kohout and Sarovar, arXiv:2204.07568).
"""

import math

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.requests import (
    Batch,
    Circuits,
    Outlook,
    Part,
    Plan,
    Request,
    ask,
    chances,
)
from qnfl_qiskit.circuits.counts import Counts, Estimate
from qnfl_qiskit.circuits.randomized import (
    basis_angles,
    draw_settings,
    measured_in_bases,
    split_shots,
)
from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.losses.objective import Loss, Measurement
from qnfl_qiskit.support.seeds import stream

# The mirrors do not quite give the floor. These shares of it, and of its correction, are in doubt.
_DOUBT, _DOUBT_OF_WEIGHT = 0.02, 0.25


class MirrorLoss(Loss):
    """The process infidelity of a bound circuit against the target's. Its own angles are none."""

    circuits: Circuits

    def __init__(
        self, target: QuantumCircuit, trained: QuantumCircuit, is_noisy: bool, shots: int
    ) -> None:
        self._qubits, self._angles = target.num_qubits, basis_angles(target.num_qubits)
        self._settings, self._shots = split_shots(shots)
        first, second = flattened(target), flattened(trained)
        orders = [(first, second), (first, first), (second, second)][: 3 if is_noisy else 1]
        self._count = len(orders)
        self.circuits = Circuits(
            "mirror",
            lambda: [self._mirror(*each) for each in orders],
            self._qubits,
            len(first) + len(second),
            compared="circuits",
        )

    @property
    def preparation(self) -> str:
        return "the target's circuit"

    def value(self, parameters: np.ndarray) -> float:
        return self.measure(parameters).loss.value

    def plan_measurement(self, parameters: np.ndarray) -> Plan:
        batch = Batch(1, self._count * self._settings, self._shots)
        return Plan(self.circuits, [batch], lambda _: Outlook(preparation=self.preparation))

    def measure(self, parameters: np.ndarray) -> Measurement:
        settings = draw_settings(self._settings, self._qubits, stream(self.seed, "settings"))
        counts = ask(Request([Part(self.circuits, self._angles[:], settings)], self._shots))
        chance = 4.0**-self._qubits
        fidelity, *mirrors = map(self._fidelity, counts)
        loss = Estimate(1 - fidelity.value, fidelity.stderr)
        if not mirrors:
            return Measurement(loss, Estimate(0.0, 0.0), 1 - chance)
        first, second = (max(each.value - chance, 1e-6) for each in mirrors)
        weight = self._weight()
        signal = (1 - chance) * (math.sqrt(first * second) / (1 - chance)) ** weight
        scatter = weight / 2 * math.hypot(mirrors[0].stderr / first, mirrors[1].stderr / second)
        floor = 1 - chance - signal
        doubt = _DOUBT + _DOUBT_OF_WEIGHT * abs(weight - 1)
        stderr = signal * math.hypot(scatter, doubt * floor)
        return Measurement(loss, Estimate(floor, stderr), 1 - chance)

    def _weight(self) -> float:
        """The first circuit's errors over the mirrors' mean, which routing makes differ from 1."""
        own, *mirrors = -np.log(np.maximum(chances(self.circuits), 1e-9))
        return float(own / mean) if (mean := np.mean(mirrors)) > 0 else 1.0

    def _mirror(self, first: QuantumCircuit, undone: QuantumCircuit) -> QuantumCircuit:
        circuit, angles = QuantumCircuit(self._qubits), self._angles
        for qubit in range(self._qubits):
            circuit.u(-angles[2 * qubit], -angles[2 * qubit + 1], 0, qubit)
        for part in (first, undone.inverse()):
            circuit.barrier()
            circuit.compose(part, inplace=True)
        return measured_in_bases(circuit, angles)

    def _fidelity(self, counts: Counts) -> Estimate:
        """A shot in which k qubits fail scores (-1/2)^k."""
        scores = counts.totals((-0.5) ** np.bitwise_count(counts.outcomes))
        means, shots = scores / counts.totals(), counts.counts.sum()
        # One failure's worth keeps the bar honest where no shot fails.
        scatter = means.var(ddof=1) / len(means) if len(means) > 1 else 1.0
        return Estimate(float(means.mean()), math.sqrt(scatter + (1.5 / shots) ** 2))
