"""A transpiled circuit on the qubits of its source, without the device's layout and ancillas."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.linalg import nearest_isometry

if TYPE_CHECKING:
    from qiskit import QuantumCircuit
    from qiskit.circuit import CircuitInstruction
    from qiskit.transpiler import TranspileLayout

KEEP_LAYOUT = "If the circuit was transpiled, save it as QPY: OpenQASM loses its layout."

_MAX_TENSOR_QUBITS = 22
# The weight of an ancilla that may stay entangled: the transpiler rounds its gates.
_LEAK = 1e-8


def without_layout(circuit: QuantumCircuit, layout: TranspileLayout, name: str) -> QuantumCircuit:
    """Return gates with the matrix of `Operator.from_circuit`, on the source's qubits alone."""
    from qiskit import QuantumCircuit

    # Qiskit's own list of final places fails for QPY files that lack the number of qubits.
    starts = layout.initial_index_layout()[: layout._input_qubit_count]
    moves = layout.final_layout
    ends = starts if moves is None else [moves[circuit.qubits[wire]] for wire in starts]
    if starts != list(range(circuit.num_qubits)) or ends != starts:
        notify(f"{name} was transpiled, and is read as its source on {len(starts)} qubits.")
    source = QuantumCircuit(len(starts), name=circuit.name, global_phase=circuit.global_phase)
    wires = _Wires(source, starts, name)
    for step in circuit.data:
        wires.apply(step, [circuit.find_bit(qubit).index for qubit in step.qubits])
    wires.finish(ends)
    return source


@dataclass(eq=False)
class _Block:
    """An isometry from `qubits` of the source onto more `wires`; for a free ancilla, its state.

    The tensor has an axis for each wire, and a last one for the qubits, the first of them highest.
    """

    wires: list[int]
    qubits: list[int]
    tensor: np.ndarray


class _Wires:
    """Follows the source's qubits over the device's wires.

    Gates among them are copied. Gates that involve an ancilla are multiplied up until it comes
    free again, as it does after a swap, and leave one gate on the source's qubits.
    """

    def __init__(self, source: QuantumCircuit, starts: list[int], name: str) -> None:
        self.source, self.name = source, name
        self.qubit_on = {wire: qubit for qubit, wire in enumerate(starts)}
        self.blocks: dict[int, _Block] = {}

    def apply(self, step: CircuitInstruction, wires: list[int]) -> None:
        from qiskit.quantum_info import Operator

        if all(wire in self.qubit_on for wire in wires):
            qubits = [self.source.qubits[self.qubit_on[wire]] for wire in wires]
            self.source._append(step.replace(qubits=qubits))
            return
        if step.is_parameterized():
            raise self._tied()
        block = self._joined(wires)
        axes = [block.wires.index(wire) for wire in reversed(wires)]
        front = np.moveaxis(block.tensor, axes, range(len(axes)))
        moved = Operator(step.operation).data @ front.reshape(2 ** len(axes), -1)
        block.tensor = np.moveaxis(moved.reshape(front.shape), range(len(axes)), axes)
        for wire in wires if len(wires) > 1 else ():
            self._free(block, wire)
        if len(block.wires) == len(block.qubits):
            self._close(block)

    def finish(self, ends: list[int]) -> None:
        """Take over the ancillas' phases, and swap each qubit back to its place."""
        if self.qubit_on.keys() != set(ends):
            raise self._tied()
        self.source.global_phase += sum(np.angle(b.tensor.flat[0]) for b in self.blocks.values())
        places = [self.qubit_on[wire] for wire in ends]
        for qubit, place in enumerate(places):
            if place != qubit:
                self.source.swap(qubit, place)
                places[places.index(qubit, qubit)] = place

    def _joined(self, wires: list[int]) -> _Block:
        joint = _Block([], [], np.ones(1, complex))
        for wire in wires:
            if wire in joint.wires:
                continue
            if wire in self.qubit_on:
                part = _Block([wire], [self.qubit_on.pop(wire)], np.eye(2))
            else:
                part = self.blocks.get(wire) or _Block([wire], [], np.eye(2, 1))
            joint.wires += part.wires
            joint.qubits += part.qubits
            if len(joint.wires) + len(joint.qubits) > _MAX_TENSOR_QUBITS:
                raise self._tied()
            product = np.kron(*(b.tensor.reshape(-1, b.tensor.shape[-1]) for b in (joint, part)))
            joint.tensor = product.reshape(*[2] * len(joint.wires), -1)
        self.blocks |= dict.fromkeys(joint.wires, joint)
        return joint

    def _free(self, block: _Block, wire: int) -> None:
        """Split the wire off if its state does not depend on the rest."""
        front = np.moveaxis(block.tensor, block.wires.index(wire), 0)
        rows = front.reshape(2, -1)
        weights, states = np.linalg.eigh(rows @ rows.conj().T)
        if len(block.wires) > 1 and weights[0] <= _LEAK * weights[1]:
            self.blocks[wire] = _Block([wire], [], states[:, 1:])
            block.wires.remove(wire)
            block.tensor = np.tensordot(states[:, 1].conj(), front, 1)

    def _close(self, block: _Block) -> None:
        from qiskit.synthesis import OneQubitEulerDecomposer

        matrix = nearest_isometry(block.tensor.reshape(2 ** len(block.wires), -1))
        if len(block.qubits) == 1:
            self.source.compose(OneQubitEulerDecomposer("U")(matrix), block.qubits, inplace=True)
        else:
            self.source.unitary(matrix, block.qubits[::-1])
        for wire, qubit in zip(block.wires, block.qubits, strict=True):
            self.qubit_on[wire] = qubit
            del self.blocks[wire]

    def _tied(self) -> InputError:
        return InputError(
            f"{self.name} was transpiled, and its gates cannot be separated from the device's "
            "other qubits. Give the circuit as it was before transpiling."
        )
