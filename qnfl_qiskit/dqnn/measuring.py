"""The circuits that measure a network's cost on a backend."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister

from qnfl_qiskit.circuits.synthesis import qubits_for
from qnfl_qiskit.compiling.native import for_aer, succeeded
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.pairs import Pairs, square_root
from qnfl_qiskit.support.limits import require_memory


class OverlapTask(NamedTuple):
    """One pair's fidelity: that of `circuit`'s state on `qubits` with what `expected` prepares."""

    circuit: QuantumCircuit
    qubits: Sequence[int]
    expected: QuantumCircuit


def overlap_tasks(network: Network, pairs: Pairs) -> list[OverlapTask]:
    """Return a task for each pair. A mixed input is half of a pure state on further qubits."""
    from qnfl_qiskit.compiling.preparation import prepare_matrix  # loads numba

    body = network.circuit()
    gates = pairs.size * len(body)
    require_memory(600 * gates, f"Circuits of {gates:,} gates in all", "Measure fewer pairs.")
    inputs, outputs = body.qregs[0], range(body.num_qubits - network.widths[-1], body.num_qubits)
    tasks = []
    for state, wanted in zip(*pairs, strict=True):
        root = square_root(state)
        purifying = QuantumRegister(qubits_for(root.shape[1]), "reference")
        circuit = QuantumCircuit(*body.qregs, *([purifying] if purifying.size else []))
        amplitudes = np.pad(root, ((0, 0), (0, 2**purifying.size - root.shape[1])))
        circuit.compose(prepare_matrix(amplitudes), [*inputs, *purifying], inplace=True)
        circuit.compose(body, body.qubits, inplace=True, copy=False)
        tasks.append(OverlapTask(circuit, list(outputs), prepare_matrix(wanted[:, None])))
    return tasks


def cost_on_aer(network: Network, pairs: Pairs, options: Mapping[str, Any]) -> float:
    """Return the cost from Aer's state vectors of the same circuits, without shots."""
    from qiskit_aer import AerSimulator
    from qiskit_aer.library import SaveProbabilities

    qubits = sum(network.widths) + (pairs.inputs.ndim - 2) * network.widths[0]
    require_memory(32 * 2.0**qubits, f"A state of {qubits} qubits", "Use the exact backend.")
    circuits = []
    for circuit, compared, expected in overlap_tasks(network, pairs):
        circuits.append(for_aer(circuit.compose(expected.inverse(), compared)))
        circuits[-1].append(SaveProbabilities(len(compared)), compared)
    result = AerSimulator(**{"method": "statevector", **options}).run(circuits, shots=1).result()
    return float(np.mean([run.data.probabilities[0] for run in succeeded(result).results]))
