"""A user's circuit on a line, packed into a brick wall as the start of a training."""

from bisect import insort
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.blocks import (
    CX_DOWN,
    CX_UP,
    MAX_LAYERS,
    on_pair,
    require_line,
    require_shallow,
    u_matrices,
)
from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit, lower
from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import is_wide
from qnfl_qiskit.unitaries import bare_gates, require_bound

_NAME = "initial_circuit"
_MOST_PASSED = 16  # gates on a qubit that a later one may be moved past
_ONE = np.eye(2)


class _Gate(NamedTuple):
    first: int
    matrix: np.ndarray

    @property
    def qubits(self) -> range:
        return range(self.first, self.first + len(self.matrix) // 2)


def lower_initial(circuit: Any) -> LoweredCircuit:
    """A Pauli evolution stands for its own product formula here, and not for the exact one."""
    if isinstance(circuit, LoweredCircuit):
        return circuit
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"{_NAME} must be a QuantumCircuit, not {type(circuit).__name__}.")
    circuit = bare_gates(circuit, _NAME)
    require_bound(circuit, _NAME)
    return lower(flattened(circuit))


def packed(circuit: LoweredCircuit, layers: int | None) -> Wall:
    """Return a wall that starts as the circuit; by default the shallowest that can."""
    require_line(circuit, _NAME)
    gates, qubits = _runs(circuit), circuit.num_qubits
    places = [_layers_of(gates, first) for first in (0, 1)]
    depths = [max([0, *each]) + 1 for each in places]
    room = layers or (MAX_LAYERS if is_wide(qubits) else depths[0])
    first = int(depths[1] < depths[0] and (layers is None or layers < depths[0]))
    if room < depths[first]:
        raise InputError(
            f"{_NAME} needs {depths[first]:,} brick layers, and "
            f"{'layers' if layers else 'the limit'} is {room}. Use fewer Trotter steps. Put gates "
            "that do not commute on all even bonds and then on all odd ones, and not on one bond "
            "after the other."
        )
    wall = Wall(qubits, layers or depths[first], first)
    if is_wide(qubits):
        require_shallow(wall.layers, "The ansatz")
    index = {
        (layer, bond): place
        for place, (layer, bond) in enumerate(
            (layer, bond) for layer in range(wall.layers) for bond in wall.bonds_of(layer).tolist()
        )
    }
    bricks = np.tile(np.eye(4, dtype=complex), (len(index), 1, 1))
    singles = np.tile(np.eye(2, dtype=complex), (qubits, 1, 1))
    for gate, layer in zip(gates, places[first], strict=True):
        if layer < 0:
            singles[gate.first] = gate.matrix @ singles[gate.first]
        else:
            bond = gate.first - (gate.first - first - layer) % 2
            bricks[index[layer, bond]] = _on(gate, bond, 2) @ bricks[index[layer, bond]]
    return replace(wall, initial=wall.angles_of(bricks, singles), origin=circuit.identity)


def _runs(circuit: LoweredCircuit) -> list[_Gate]:
    """Join neighbouring `u`, and two CNOTs on one pair with the `u` between, as in an rzz."""
    us = iter(u_matrices(circuit.angles.constants[:-1].reshape(-1, 3)))
    gates: list[_Gate] = []
    waiting: dict[int, np.ndarray] = {}
    latest: dict[int, int] = {}
    for control, target in zip(circuit.controls.tolist(), circuit.targets.tolist(), strict=True):
        if control == NO_CONTROL:
            waiting[target] = next(us) @ waiting.get(target, _ONE)
            continue
        bond, cnot = min(control, target), CX_UP if control < target else CX_DOWN
        singles = [waiting.pop(qubit, _ONE) for qubit in (bond, bond + 1)]
        if (run := latest.get(bond)) is not None and run == latest.get(bond + 1):
            gates[run] = _Gate(bond, cnot @ on_pair(*singles) @ gates[run].matrix)
            del latest[bond]
        else:
            gates += [_Gate(bond + q, u) for q, u in enumerate(singles) if u is not _ONE]
            gates.append(_Gate(bond, cnot))
            latest[bond] = latest[bond + 1] = len(gates) - 1
    return gates + [_Gate(*each) for each in waiting.items()]


def _layers_of(gates: list[_Gate], first: int) -> list[int]:
    """Put each gate in the earliest layer that can take it; -1 is before the wall.

    It has to follow the latest gate with which it does not commute.
    """
    layers: list[int] = []
    lines: dict[int, list[int]] = defaultdict(list)  # each qubit's gates, by their layers
    for number, gate in enumerate(gates):
        layer = len(gate.qubits) - 2
        for qubit in gate.qubits:
            for passed, earlier in enumerate(reversed(lines[qubit])):
                if layers[earlier] <= layer:
                    break
                if passed == _MOST_PASSED or not _commute(gates[earlier], gate):
                    layer = layers[earlier]
        layers.append(layer + (gate.first - first - layer) % len(gate.qubits))
        for qubit in gate.qubits:
            insort(lines[qubit], number, key=layers.__getitem__)
    return layers


def _commute(one: _Gate, other: _Gate) -> bool:
    first = min(one.first, other.first)
    count = max(one.qubits.stop, other.qubits.stop) - first
    a, b = _on(one, first, count), _on(other, first, count)
    return bool(np.abs(a @ b - b @ a).max() < 1e-13)


def _on(gate: _Gate, first: int, count: int) -> np.ndarray:
    rows = np.eye(2**count).reshape(2 ** (gate.first - first), len(gate.matrix), -1)
    return (gate.matrix @ rows).reshape(2**count, -1)
