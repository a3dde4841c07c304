"""A control: a known unitary, run through circuits of the same kind as the samples' own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.synthesis import applied
from qnfl_qiskit.compiling.samples import SamplePair, through
from qnfl_qiskit.data.training_set import TrainingSet

_SPREAD = 0.25


def control_pairs(
    data: TrainingSet, pairs: Sequence[SamplePair], rng: np.random.Generator
) -> tuple[list[SamplePair], np.ndarray]:
    """Return the control's pairs, and its outputs for the known subspace's basis.

    A target's circuit keeps its gates and gets other angles. A prepared state, which is known
    anyway, gets a turn of each system qubit that merges with its last gate. So the control has the
    samples' two-qubit gates, and runs on their qubits.
    """
    if pairs[0].target is not None and all(pair.target is not None for pair in pairs):
        twin = _with_other_angles(pairs[0].target, rng)
        return [through(pair, twin) for pair in pairs], applied(twin, data.geometry.basis)
    turns = QuantumCircuit(data.system_qubits)
    for qubit in turns.qubits:
        turns.u(*rng.uniform(0, 2 * np.pi, 3), qubit)
    turned = [
        replace(pair, output_circuit=pair.output_circuit.compose(turns, range(turns.num_qubits)))
        for pair in pairs
    ]
    return turned, applied(turns, data.known_outputs)


def _with_other_angles(flat: QuantumCircuit, rng: np.random.Generator) -> QuantumCircuit:
    """Quarter turns stay, since a device runs them with fewer pulses."""
    twin = flat.copy_empty_like()
    for step in flat.data:
        angles = np.array(step.params, float)
        is_quarter = np.abs(np.sin(2 * angles)) < 1e-9
        angles += ~is_quarter * angles.clip(-1, 1) * rng.uniform(-_SPREAD, _SPREAD, len(angles))
        twin._append(step.replace(params=angles.tolist()) if len(angles) else step)
    return twin
