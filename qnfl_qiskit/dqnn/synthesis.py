"""A layer of perceptrons as u and cx gates.

Two facts make it shorter than its unitaries: a fresh qubit starts in |0>, and whatever happens to
the inputs after the layer's last perceptron is discarded with them.
"""

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.synthesis import qubits_for, synthesized_block, unrolled
from qnfl_qiskit.compiling.search.gates import merged
from qnfl_qiskit.compiling.two_qubits import saving_phases, two_cnot_steps

# Plain synthesis wins only on special unitaries, such as the identity, and is slow on wide ones.
_MAX_PLAIN_INPUTS = 2


def layer_circuit(unitaries: np.ndarray) -> QuantumCircuit:
    """Return the layer on its inputs and then its own qubits, which alone end up right."""
    inputs = list(range(qubits_for(unitaries.shape[-1]) - 1))
    short = QuantumCircuit(len(inputs) + len(unitaries))
    candidates = [short]
    owed = np.eye(2 ** len(inputs))
    for fresh, unitary in enumerate(unitaries, start=len(inputs)):
        owed = _append_perceptron(short, unitary @ np.kron(owed, np.eye(2)), inputs, fresh)
    if len(inputs) <= _MAX_PLAIN_INPUTS:
        candidates.append(plain := short.copy_empty_like())
        for fresh, unitary in enumerate(unitaries, start=len(inputs)):
            plain.compose(synthesized_block(unitary).circuit, [fresh, *inputs], inplace=True)
    best = min(candidates, key=lambda circuit: circuit.count_ops().get("cx", 0))
    return unrolled(best)


def _append_perceptron(
    circuit: QuantumCircuit, unitary: np.ndarray, inputs: list[int], fresh: int
) -> np.ndarray:
    """Append the perceptron but for a last unitary on the inputs, which is returned.

    Its two branches, for the fresh qubit's 0 and 1, are A_0 cos(theta) V and A_1 sin(theta) V, and
    A_0 = N E R, A_1 = N E^H R with a diagonal E. So: V, an RY, R, an RZ, and N is left over.
    """
    from scipy.linalg import cossin, schur

    levels = len(unitary) // 2
    by_fresh_bit = unitary.reshape(levels, 2, levels, 2).transpose(1, 0, 3, 2)
    (if_zero, if_one), theta, (first, _) = cossin(
        by_fresh_bit.reshape(unitary.shape), levels, levels, separate=True
    )
    missing = _append_up_to_diagonal(circuit, first, inputs)
    if_zero, if_one = if_zero * missing, if_one * missing

    # Without its last CNOT, the rotation flips the fresh qubit where the top input is 1.
    tilts = np.where(np.arange(levels) < levels // 2, 2 * theta, np.pi - 2 * theta)
    for step, (angle, control) in enumerate(_multiplexed(tilts), start=1):
        circuit.ry(angle, fresh)
        if step < levels:
            circuit.cx(inputs[control], fresh)

    squares, last = schur(if_zero @ if_one.conj().T, output="complex")
    phases = np.angle(squares.diagonal()) / 2
    middle = np.exp(1j * phases)[:, None] * last.conj().T @ if_one
    missing = _append_up_to_diagonal(circuit, middle, inputs)
    for angle, control in _multiplexed(-2 * phases):
        circuit.rz(angle, fresh)
        circuit.cx(inputs[control], fresh)
    return last * missing


def _multiplexed(angles: np.ndarray) -> list[tuple[float, int]]:
    """Turn an angle per level into rotations, each followed by a CNOT from the input given."""
    levels = np.arange(len(angles))
    gray = levels ^ (levels >> 1)
    signs = (-1.0) ** np.bitwise_count(gray[:, None] & levels)
    controls = np.bitwise_count((gray ^ np.roll(gray, -1)) - 1)
    return list(zip((signs @ angles / len(angles)).tolist(), controls.tolist(), strict=True))


def _append_up_to_diagonal(
    circuit: QuantumCircuit, unitary: np.ndarray, qubits: list[int]
) -> np.ndarray:
    """Append the unitary but for a diagonal after it, which is returned."""
    if len(qubits) != 2:
        circuit.compose(synthesized_block(unitary).circuit, qubits, inplace=True)
        return np.ones(len(unitary))
    diagonal = saving_phases(unitary.T)
    gates = merged(two_cnot_steps(diagonal[:, None] * unitary), 2)
    circuit.compose(gates.circuit(), qubits, inplace=True)
    return diagonal.conj()
