"""Channels as checked Kraus operators, indexed `[operator, output level, input level]`."""

from typing import Any

import numpy as np

from qnfl_qiskit.support.errors import InputError, notify
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.linalg import adjoint, nearest_isometry
from qnfl_qiskit.support.threads import one_blas_thread
from qnfl_qiskit.unitaries import (
    ARITHMETIC_ERROR,
    ROUNDING_ERROR,
    SILENT_ERROR,
    as_complex_array,
    as_target,
    as_unitary,
    qubits_of,
)

MAX_CHANNEL_QUBITS = 6


def is_channel(target: Any) -> bool:
    """Whether it comes as a Qiskit channel, an error of Aer, or an array of Kraus operators."""
    if isinstance(target, np.ndarray):
        return target.ndim == 3
    from qiskit.quantum_info.operators.channel.quantum_channel import QuantumChannel

    return isinstance(target, QuantumChannel) or hasattr(target, "to_quantumchannel")


def as_kraus(target: Any, name: str = "target") -> np.ndarray:
    """Return the Kraus operators of a channel or a unitary. Rounding is mended, with a notice."""
    if not is_channel(target):
        return as_unitary(target, name)[None]
    if not isinstance(target, np.ndarray):
        target = _operators_of(target, name)
    operators = as_complex_array(target, name)
    count, outputs, inputs = operators.shape
    _check_levels(inputs, outputs, name)
    stacked = operators.reshape(-1, inputs)
    error = np.abs(adjoint(stacked) @ stacked - np.eye(inputs)).max()
    if not error <= ROUNDING_ERROR:
        raise InputError(
            f"{name} does not preserve the trace: the sum of K^H K over its Kraus operators "
            f"differs from the identity by {error:.2g}. Give all of them, along the first axis."
        )
    if error > SILENT_ERROR:
        notify(f"{name} preserves the trace only to {error:.0e}, so the nearest channel is used.")
    if error > ARITHMETIC_ERROR:
        operators = nearest_isometry(stacked).reshape(count, outputs, inputs)
    return operators


def as_channel_target(target: Any, qubits: tuple[int, int] | None = None) -> tuple[Any, Any]:
    """Like `as_target`, but a channel that is no unitary gives its Kraus operators for a matrix.

    `qubits` are those that it must take and give.
    """
    if is_channel(target):
        operators = as_kraus(target).copy()
        operators.flags.writeable = False
        is_unitary = len(operators) == 1 and operators.shape[1] == operators.shape[2]
        matrix, circuit = operators[0] if is_unitary else operators, None
    else:
        matrix, circuit = as_target(target)
    if qubits not in (None, found := _qubits(matrix, circuit)):
        assert qubits is not None
        raise InputError(
            f"target has dimension {_dimensions(found)}, but the training set's system has "
            f"dimension {_dimensions(qubits)}. Check the target and system_qubits."
        )
    return matrix, circuit


def target_qubits(target: Any) -> int:
    """Return how many qubits a circuit, a channel or an array of `as_channel_target` takes."""
    if hasattr(target, "input_dims"):
        return len(target.input_dims())
    return getattr(target, "num_qubits", None) or np.shape(target)[-1].bit_length() - 1


def choi_matrix(operators: np.ndarray) -> np.ndarray:
    """Return Qiskit's Choi matrix: the input is the high index, and the trace is its dimension."""
    vectors = operators.mT.reshape(len(operators), -1)
    return vectors.T @ vectors.conj()


def applied_to(operators: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return what a channel on the first qubits makes of vectors or matrices, as matrices."""
    _, outputs, inputs = operators.shape
    count, references = len(states), states.shape[1] // inputs
    size = outputs * references
    require_memory(
        48 * count * size * max(size, len(operators)), "The channel's outputs", "Use fewer qubits."
    )
    if states.ndim == 2:
        branches = states.reshape(count, 1, references, inputs) @ operators.mT
        branches = branches.reshape(count, -1, size)
        return branches.mT @ branches.conj()
    blocks = states.reshape(count, references, inputs, references, inputs).swapaxes(2, 3)
    made = sum(operator @ blocks @ adjoint(operator) for operator in operators)
    return np.swapaxes(made, 2, 3).reshape(count, size, size)


def loss_on(operators: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> float:
    """Return the mean of Tr(E(rho) - sigma)^2 / 2, over pairs of vectors or matrices."""
    wanted = outputs if outputs.ndim == 3 else outputs[:, :, None] * outputs[:, None].conj()
    return float(np.linalg.norm(applied_to(operators, inputs) - wanted) ** 2 / (2 * len(inputs)))


def _qubits(matrix: np.ndarray | None, circuit: Any) -> tuple[int, int]:
    if matrix is None:
        return circuit.num_qubits, circuit.num_qubits
    return matrix.shape[-1].bit_length() - 1, matrix.shape[-2].bit_length() - 1


def _dimensions(qubits: tuple[int, int]) -> str:
    return " to ".join(str(2**each) for each in dict.fromkeys(qubits))


def _operators_of(channel: Any, name: str) -> np.ndarray:
    """Qiskit's own conversion cuts off eigenvalues of 1e-8, and takes non-positive maps."""
    from qiskit.quantum_info import Choi, Kraus

    if hasattr(channel, "to_quantumchannel"):
        channel = channel.to_quantumchannel()
    inputs, outputs = channel.dim
    _check_levels(inputs, outputs, name)
    if isinstance(channel, Kraus) and isinstance(channel.data, list):
        return np.array(channel.data)
    choi = as_complex_array(Choi(channel).data, name)
    with one_blas_thread(len(choi)):
        weights, vectors = np.linalg.eigh(choi)
    if max(-weights[0], np.abs(choi - adjoint(choi)).max()) > ROUNDING_ERROR:
        raise InputError(
            f"{name} is not completely positive, so no device can apply it. Give a channel whose "
            "Choi matrix is Hermitian, with no negative eigenvalue."
        )
    kept = weights > ARITHMETIC_ERROR
    return (vectors[:, kept] * np.sqrt(weights[kept])).T.reshape(-1, inputs, outputs).mT


def _check_levels(inputs: int, outputs: int, name: str) -> None:
    for levels, side in ((inputs, "takes"), (outputs, "gives")):
        qubits = qubits_of(levels, f"{name} {side} states of {levels:,} levels")
        if qubits > MAX_CHANNEL_QUBITS:
            raise InputError(
                f"{name} {side} {qubits} qubits, and a channel's limit is {MAX_CHANNEL_QUBITS}."
            )
