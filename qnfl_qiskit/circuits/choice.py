"""The ansatz that the options ask for: the user's own, checked, or the default."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from qnfl_qiskit.circuits.ansatz import TOPOLOGIES, default_layers, layered_ansatz, lower_ansatz
from qnfl_qiskit.circuits.blocks import require_shallow
from qnfl_qiskit.circuits.brick import BRICK, WIDE_LAYERS, Wall
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.packing import lower_initial, packed
from qnfl_qiskit.layouts import KEEP_LAYOUT
from qnfl_qiskit.support.errors import InputError, check_choice, check_count
from qnfl_qiskit.support.limits import is_wide


class Choice(NamedTuple):
    """`layers` and `topology` are None for a user's own circuit."""

    ansatz: LoweredCircuit
    layers: int | None = None
    topology: str | None = None
    wall: Wall | None = None


def choose_ansatz(
    qubits: int, known_dimension: int, options: Mapping[str, Any], for_device: bool = False
) -> Choice:
    if options.get("initial_circuit") is not None:
        return _from_circuit(qubits, options)
    if options["ansatz"] is None:
        usual = BRICK if is_wide(qubits) else "line" if for_device else "ring"
        topology = check_choice("topology", options["topology"] or usual, TOPOLOGIES)
        layers = options["layers"]
        if is_wide(qubits):
            layers = layers or (WIDE_LAYERS if topology == BRICK else WIDE_LAYERS // 2)
            require_shallow(check_count("layers", layers), "The ansatz")
        elif layers is None:
            layers = default_layers(qubits, known_dimension, topology, for_device)
        if topology == BRICK:
            return _of_wall(Wall(qubits, check_count("layers", layers)))
        return Choice(layered_ansatz(qubits, layers, topology), layers, topology)
    if options["layers"] is not None or options["topology"] is not None:
        raise InputError("Give either an ansatz of your own, or layers and topology, not both.")
    return Choice(_on_system(lower_ansatz(options["ansatz"]), qubits, "The ansatz"))


def require_parameters(ansatz: LoweredCircuit) -> None:
    if ansatz.num_parameters == 0:
        raise InputError("The ansatz has no parameters to train. Give it unbound ones.")


def _from_circuit(qubits: int, options: Mapping[str, Any]) -> Choice:
    if options["ansatz"] is not None or options["topology"] not in (None, BRICK):
        raise InputError(
            "initial_circuit starts the topology 'brick'. For another ansatz, give its angles "
            "as initial_point."
        )
    if options.get("initial_point") is not None:
        raise InputError("Give either initial_circuit or initial_point, not both.")
    circuit = _on_system(lower_initial(options["initial_circuit"]), qubits, "initial_circuit")
    return _of_wall(packed(circuit, options["layers"]))


def _of_wall(wall: Wall) -> Choice:
    return Choice(wall.ansatz, wall.layers, BRICK, wall)


def _on_system(circuit: LoweredCircuit, qubits: int, name: str) -> LoweredCircuit:
    if circuit.num_qubits != qubits:
        raise InputError(
            f"{name} has {circuit.num_qubits} qubits, and the data's system has {qubits}. "
            f"{name} acts on the system alone, without the reference."
            + (f" {KEEP_LAYOUT}" if is_wide(circuit.num_qubits) else "")
        )
    return circuit
