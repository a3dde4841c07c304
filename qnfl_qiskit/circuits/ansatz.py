"""The U3+CNOT ansatz, the depth that data need, and where training starts."""

import math
from functools import lru_cache
from weakref import WeakSet

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.angles import AngleMap
from qnfl_qiskit.circuits.brick import BRICK, Wall, layers_for
from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit, check_gate_count, lower
from qnfl_qiskit.support.errors import check_choice, check_count
from qnfl_qiskit.support.limits import MAX_LINE_QUBITS

TOPOLOGIES = ("ring", "line", BRICK)

# Angles per real number that the data fix. Training slows sharply as this nears 1.
_SIMULATOR_MARGIN = 1.75
_DEVICE_MARGIN = 1.25

_handed_out: WeakSet[LoweredCircuit] = WeakSet()


def u3_cnot_ansatz(qubits: int, layers: int, topology: str = "ring") -> QuantumCircuit:
    """Return `layers` layers, each a U3 on every qubit and then a CNOT from each to the next.

    A `ring` closes the chain from the last qubit to the first; a `line` does not. The parameters
    are theta, phi and lambda of each gate in turn. In a `brick` wall, a layer is a general
    two-qubit gate of three CNOTs on every second bond.
    """
    ansatz = layered_ansatz(qubits, layers, topology)
    _handed_out.add(ansatz)
    return ansatz.circuit.copy()


def lower_ansatz(circuit: QuantumCircuit) -> LoweredCircuit:
    """Like `lower`, but an unchanged `u3_cnot_ansatz` is only compared, ten times faster."""
    if isinstance(circuit, QuantumCircuit) and circuit.global_phase == 0 and circuit.layout is None:
        for ansatz in _handed_out:
            if circuit.num_qubits == ansatz.num_qubits and circuit._data == ansatz.circuit._data:
                return ansatz
    return lower(circuit)


def layered_ansatz(qubits: int, layers: int, topology: str = "ring") -> LoweredCircuit:
    """The same ansatz for the engine, which builds the Qiskit circuit only when asked for it."""
    qubits = check_count("qubits", qubits, maximum=MAX_LINE_QUBITS)
    layers = check_count("layers", layers)
    if check_choice("topology", topology, TOPOLOGIES) == BRICK:
        return Wall(qubits, layers).ansatz
    cnots = _cnots_per_layer(qubits, topology)
    check_gate_count(layers * (qubits + cnots))
    return _layered(qubits, layers, cnots)


def default_layers(
    qubits: int, known_dimension: int, topology: str = "ring", for_device: bool = False
) -> int:
    """The depth at which the ansatz reliably fits any data of this known dimension."""
    cnots = _cnots_per_layer(qubits, topology)
    if cnots == 0:
        return 1
    fixed = fixed_numbers(2**qubits, known_dimension)
    margin = _DEVICE_MARGIN if for_device else _SIMULATOR_MARGIN
    if topology == BRICK:
        return layers_for(qubits, margin * fixed)
    return max(2, math.ceil(margin * fixed / min(3 * qubits, 4 * cnots)))


def fixed_numbers(dimension: int, known_dimension: int) -> int:
    """How many real numbers of a unitary its action on a subspace fixes."""
    return known_dimension * (2 * dimension - known_dimension)


def starting_angles(ansatz: LoweredCircuit, rng: np.random.Generator) -> np.ndarray:
    """Uniform angles, but pi/2 for each theta of a whole U3, which keeps its three independent."""
    start = rng.uniform(0, 2 * np.pi, ansatz.num_parameters)
    angles = ansatz.angles
    whole_gates = np.append(angles.varies[:-1].reshape(-1, 3).all(axis=1), False)
    is_theta = (angles.rows % 3 == 0) & whole_gates[angles.rows // 3] & (angles.weights == 1)
    start[angles.columns[is_theta]] = np.pi / 2
    return start


def _cnots_per_layer(qubits: int, topology: str) -> int:
    is_ring = check_choice("topology", topology, TOPOLOGIES) == "ring"
    return qubits if is_ring and qubits > 1 else qubits - 1


@lru_cache(maxsize=16)
def _layered(qubits: int, layers: int, cnots: int) -> LoweredCircuit:
    controls = [NO_CONTROL] * qubits + list(range(cnots))
    targets = list(range(qubits)) + [(control + 1) % qubits for control in range(cnots)]
    return LoweredCircuit(
        qubits,
        np.tile(np.array(controls, np.int32), layers),
        np.tile(np.array(targets, np.int32), layers),
        AngleMap.independent(3 * qubits * layers),
    )
