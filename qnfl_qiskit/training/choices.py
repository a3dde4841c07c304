"""The ansatz, optimizer and start of a run: what the user asked for, checked, or the default."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.names import Backend
from qnfl_qiskit.circuits.ansatz import (
    TOPOLOGIES,
    default_layers,
    layered_ansatz,
    lower_ansatz,
    starting_angles,
)
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.circuits.overlap import OVERLAPS
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.support.errors import InputError, check_choice, check_count, notify

OPTIMIZERS = ("conditioned", "lbfgs", "adam", "likelihood", "spsa", "nft")
MAX_SHOTS = 10**12

# For each kind of backend, with the default first.
_OPTIMIZERS_ON = {
    "exact": ("conditioned", "lbfgs", "adam", "spsa", "nft"),
    "statevector": ("lbfgs", "adam", "spsa", "nft"),
}
_OPTIMIZERS_ON_SHOTS = ("likelihood", "spsa", "nft", "adam")


@dataclass(frozen=True)
class Model:
    """An ansatz; `layers` and `topology` are None for a user's own circuit."""

    ansatz: LoweredCircuit
    layers: int | None = None
    topology: str | None = None


def choose_model(
    data: TrainingSet,
    ansatz: QuantumCircuit | None,
    layers: int | None = None,
    topology: str | None = None,
    for_device: bool = False,
) -> Model:
    if not isinstance(data, TrainingSet):
        raise InputError(f"data must be a TrainingSet, not {type(data).__name__}.")
    if ansatz is None:
        default = "line" if for_device else "ring"
        topology = check_choice("topology", default if topology is None else topology, TOPOLOGIES)
        if layers is None:
            known = data.geometry.known_dimension
            layers = default_layers(data.system_qubits, known, topology, for_device)
        return Model(layered_ansatz(data.system_qubits, layers, topology), int(layers), topology)
    if layers is not None or topology is not None:
        raise InputError("Give either an ansatz of your own, or layers and topology, not both.")
    lowered = lower_ansatz(ansatz)
    if lowered.num_qubits != data.system_qubits:
        raise InputError(
            f"The ansatz has {lowered.num_qubits} qubits, and the data's system has "
            f"{data.system_qubits}. The ansatz acts on the system alone, without the reference."
        )
    return Model(lowered)


def takes_shots(backend: Backend) -> bool:
    return backend.kind not in _OPTIMIZERS_ON


def choose_measuring(
    backend: Backend, overlap: str | None, shots: int | None, budget: int | None = None
) -> tuple[str, int | None, int | None]:
    """Check the options that belong to shots. A backend that takes none says so."""
    given = {"overlap": overlap, "shots": shots, "budget": budget}
    unused = [name for name, value in given.items() if value is not None]
    if unused and not takes_shots(backend):
        notify(
            f"The backend {backend.name} computes the loss exactly, and ignores "
            f"{' and '.join(unused)}. To measure it, use aer_shots or a device."
        )
    return (
        OVERLAPS[0] if overlap is None else check_choice("overlap", overlap, OVERLAPS),
        None if shots is None else check_count("shots", shots, maximum=MAX_SHOTS),
        None if budget is None else check_count("budget", budget, maximum=MAX_SHOTS),
    )


def choose_optimizer(optimizer: Any, backend: Backend, ansatz: LoweredCircuit) -> Any:
    """Return the name of one of ours, or the user's qiskit-machine-learning object."""
    available = _OPTIMIZERS_ON.get(backend.kind, _OPTIMIZERS_ON_SHOTS)
    if optimizer is None:
        return available[0]
    if isinstance(optimizer, str):
        optimizer = check_choice("optimizer", optimizer, OPTIMIZERS)
        if optimizer not in available:
            raise InputError(
                f"The optimizer {optimizer!r} does not run on the backend {backend.name!r}. "
                f"Choose from: {', '.join(available)}."
            )
    elif isinstance(optimizer, type) or not hasattr(optimizer, "is_gradient_supported"):
        raise InputError(
            f"optimizer must be a name or a qiskit-machine-learning Optimizer object, "
            f"not {optimizer!r}."
        )
    if optimizer_name(optimizer).lower() == "nft" and not ansatz.parameters_are_angles:
        raise InputError(
            "nft needs each parameter to be the angle of one single-qubit rotation, and this "
            "ansatz shares, scales or controls some. Use another optimizer."
        )
    return optimizer


def optimizer_name(optimizer: Any) -> str:
    return optimizer if isinstance(optimizer, str) else type(optimizer).__name__


def optimizer_identity(optimizer: Any) -> str:
    """The name, with an object's plain settings, by which a folder knows its own work."""
    if isinstance(optimizer, str):
        return optimizer
    settings = sorted(optimizer.settings.items())
    plain = [f"{key}={value}" for key, value in settings if isinstance(value, int | float | str)]
    return f"{optimizer_name(optimizer)}({', '.join(plain)})"


def default_start(
    ansatz: LoweredCircuit, optimizer: Any, backend: Backend, rng: np.random.Generator
) -> np.ndarray:
    if optimizer == "adam" and not takes_shots(backend):
        # Mandl et al. start near zero.
        qubits, count = ansatz.num_qubits, ansatz.num_parameters
        layers = count / (3 * qubits)
        return rng.normal(0, 1 / math.sqrt((qubits + 3) * layers), count)
    return starting_angles(ansatz, rng)
