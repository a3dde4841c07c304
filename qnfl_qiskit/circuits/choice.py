"""The ansatz that the options ask for: the user's own, checked, or the default."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from qnfl_qiskit.circuits.ansatz import default_layers, layered_ansatz, lower_ansatz
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.support.errors import InputError


class Choice(NamedTuple):
    """`layers` and `topology` are None for a user's own circuit."""

    ansatz: LoweredCircuit
    layers: int | None = None
    topology: str | None = None


def choose_ansatz(
    qubits: int, known_dimension: int, options: Mapping[str, Any], for_device: bool = False
) -> Choice:
    if options["ansatz"] is None:
        topology = options["topology"] or ("line" if for_device else "ring")
        layers = options["layers"]
        if layers is None:
            layers = default_layers(qubits, known_dimension, topology, for_device)
        return Choice(layered_ansatz(qubits, layers, topology), layers, topology)
    if options["layers"] is not None or options["topology"] is not None:
        raise InputError("Give either an ansatz of your own, or layers and topology, not both.")
    ansatz = lower_ansatz(options["ansatz"])
    if ansatz.num_qubits != qubits:
        raise InputError(
            f"The ansatz has {ansatz.num_qubits} qubits, and the data's system has "
            f"{qubits}. The ansatz acts on the system alone, without the reference."
        )
    return Choice(ansatz)
