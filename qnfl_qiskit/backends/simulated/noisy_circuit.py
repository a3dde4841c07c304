"""The exact probabilities of a compiled circuit's outcomes under its device's noise.

Only the qubits that the circuit uses take part, and the gates are summed as a tensor network. The
two halves of a swap test then stay apart until its last gates, which a density matrix cannot do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qnfl_qiskit.backends.simulated.contraction import Legs, Order, cheap_order, contract
from qnfl_qiskit.backends.simulated.noise import (
    ZERO_STATE,
    GateNoise,
    readout,
    transfer_matrices,
)
from qnfl_qiskit.support.errors import InputError

_ENTRIES_AT_ONCE = 2**21
_TRACE = np.array([1.0, 0.0, 0.0, 0.0])


@dataclass
class _Gate:
    qubits: tuple[int, ...]
    matrix: np.ndarray
    """The noisy gate, or only its noise if the gate has an angle."""
    position: int | None = None
    """Where a gate with an angle stands in the circuit."""


@dataclass
class _Block:
    """Gates in a row on one pair of qubits, or the last ones on one qubit and what ends it."""

    qubits: tuple[int, ...]
    gates: list[_Gate]
    ending: np.ndarray | None = None


class NoisyCircuit:
    def __init__(
        self,
        circuit: QuantumCircuit,
        noise: GateNoise,
        moves: Mapping[int, int] | None = None,
    ) -> None:
        """`moves` gives the device's qubit for each of the circuit's, if it is to run elsewhere."""
        self._circuit = circuit
        self._blocks, measured = _blocks(circuit, noise, moves or {})
        self._bit_values = [1 << bit for bit in measured.values()]
        new_leg = count()
        self._output = tuple(next(new_leg) for _ in measured)
        reads = dict(zip(measured, self._output, strict=True))
        wires = {q: next(new_leg) for block in self._blocks for q in block.qubits}
        self._network: list[Legs] = [(leg,) for leg in wires.values()]
        self._starts = [ZERO_STATE[None]] * len(wires)
        for block in self._blocks:
            inputs = tuple(wires[qubit] for qubit in block.qubits[::-1])
            if block.ending is None:
                wires.update((qubit, next(new_leg)) for qubit in block.qubits)
                outputs = tuple(wires[qubit] for qubit in block.qubits[::-1])
            else:
                outputs = tuple(reads[qubit] for qubit in block.qubits if qubit in reads)
            self._network.append(outputs + inputs)
        self.qubits = len(wires)
        self.order = _order(tuple(self._network), self._output)

    def sample(self, rows: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
        """Return outcomes (rows, shots), in which bit i is classical bit i."""
        values = np.zeros(1, np.uint64)
        for bit_value in self._bit_values:
            values = (values[:, None] + np.array([0, bit_value], np.uint64)).ravel()
        held = max(self.order.largest, 256 * len(self._blocks))
        at_once = max(1, int(_ENTRIES_AT_ONCE / held))
        firsts = stretches(rows)
        distributions = (
            probabilities
            for start in range(0, len(firsts), at_once)
            for probabilities in self.probabilities(rows[firsts[start : start + at_once]])
        )
        drawn = zip(np.diff(firsts, append=len(rows)), distributions, strict=True)
        return np.concatenate([rng.choice(values, (count, shots), p=p) for count, p in drawn])

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return each row's distribution. The lowest classical bit is the least significant."""
        bound = [self._circuit.assign_parameters(row).data for row in rows]
        free = (gate.position for block in self._blocks for gate in block.gates)
        ideal = _transfers({at: [data[at] for data in bound] for at in free if at is not None})
        tensors = self._starts + [_tensor(block, ideal) for block in self._blocks]
        probabilities = contract(tensors, self._network, self.order, self._output).clip(0)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return np.broadcast_to(probabilities, (len(rows), probabilities.shape[1]))


def stretches(rows: np.ndarray) -> np.ndarray:
    """Return where each stretch of equal rows starts. A shared job repeats rows for their shots."""
    return np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])


@lru_cache(maxsize=64)
def _order(network: tuple[Legs, ...], output: Legs) -> Order:
    """Circuits of one shape have the same network, on whichever qubits they run."""
    sizes = {leg: 4 for legs in network for leg in legs} | dict.fromkeys(output, 2)
    return cheap_order(network, sizes, output)


def _blocks(
    circuit: QuantumCircuit, noise: GateNoise, moves: Mapping[int, int]
) -> tuple[list[_Block], dict[int, int]]:
    """Group the gates, and return each measured qubit's classical bit, the highest bit first."""
    index = {qubit: moves.get(number, number) for number, qubit in enumerate(circuit.qubits)}
    blocks: list[_Block] = []
    waiting: dict[int, list[_Gate]] = {}
    latest: dict[int, _Block] = {}
    measured: dict[int, int] = {}
    steps = list(circuit.data)
    ideal = _transfers(
        {n: [s] for n, s in enumerate(steps) if _is_gate(s) and not s.is_parameterized()}
    )
    for position, step in enumerate(steps):
        if step.is_directive():
            continue
        qubits = tuple(map(index.__getitem__, step.qubits))
        if not (_is_gate(step) or step.name == "measure") or measured.keys() & qubits:
            raise InputError("A device model runs gates, and then measures each qubit once.")
        for qubit in qubits:
            waiting.setdefault(qubit, [])
        if step.name == "measure":
            measured[qubits[0]] = circuit.find_bit(step.clbits[0]).index
            continue
        gate = _Gate(qubits, noise(step.name, qubits), position)
        if position in ideal:
            gate = _Gate(qubits, gate.matrix @ ideal[position])
        if len(qubits) == 1:
            _append(waiting[qubits[0]], gate)
            continue
        block = latest.get(qubits[0])
        if block is None or block is not latest.get(qubits[1]):
            blocks.append(block := _Block(qubits, []))
        for qubit in qubits:
            block.gates += waiting[qubit]
            waiting[qubit], latest[qubit] = [], block
        block.gates.append(gate)
    for qubit, gates in waiting.items():
        ending = readout(noise.target, qubit) if qubit in measured else _TRACE
        blocks.append(_Block((qubit,), gates, ending))
    return blocks, dict(sorted(measured.items(), key=lambda item: -item[1]))


def _is_gate(step: CircuitInstruction) -> bool:
    return step.is_standard_gate() and len(step.qubits) <= 2


def _transfers(gates: dict[int, list[CircuitInstruction]]) -> dict[int, np.ndarray]:
    """Return the transfer matrices of equally long lists of gates, in one call for each width."""
    matrices: dict[int, np.ndarray] = {}
    for width in (1, 2):
        if own := {key: each for key, each in gates.items() if len(each[0].qubits) == width}:
            stack = transfer_matrices(
                np.array([step.matrix for each in own.values() for step in each])
            )
            matrices |= zip(own, stack.reshape(len(own), -1, *stack.shape[1:]), strict=True)
    return matrices


def _append(gates: list[_Gate], gate: _Gate) -> None:
    """Add a one-qubit gate, merging one without an angle into the gate before it."""
    if gates and gate.position is None:
        gates[-1].matrix = gate.matrix @ gates[-1].matrix
    else:
        gates.append(gate)


def _tensor(block: _Block, ideal: dict[int, np.ndarray]) -> np.ndarray:
    """Multiply a block's gates for each row of angles. The block's first qubit is low."""
    width = len(block.qubits)
    product = np.eye(4**width)[None]
    for gate in block.gates:
        matrix = gate.matrix
        if gate.position is not None:
            matrix = matrix @ ideal[gate.position]
        if gate.qubits == block.qubits:
            product = matrix @ product
        elif len(gate.qubits) == 2:
            swapped = matrix.reshape(-1, 4, 4, 4, 4).transpose(0, 2, 1, 4, 3)
            product = swapped.reshape(-1, 16, 16) @ product
        elif gate.qubits[0] == block.qubits[0]:
            product = (matrix[:, None] @ product.reshape(-1, 4, 4, 16)).reshape(-1, 16, 16)
        else:
            product = (matrix @ product.reshape(-1, 4, 64)).reshape(-1, 16, 16)
    if block.ending is not None:
        return block.ending @ product
    return product.reshape(-1, 4, 4, 4, 4)
