"""A layer of perceptrons as u and cx gates.

Two facts make it shorter than its unitaries: a fresh qubit starts in |0>, and whatever happens to
the inputs after the layer's last perceptron is discarded with them.
"""

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.synthesis import TwoQubitWeylDecomposition

from qnfl_qiskit.circuits.synthesis import qubits_for, synthesized_block

_ZZ = np.array([1, -1, -1, 1])
_YY = np.fliplr(np.diag(-_ZZ))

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
    return transpile(best, basis_gates=["u", "cx"], optimization_level=1)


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
    """Append the unitary but for a diagonal after it, which is returned.

    On two qubits the right exp(i t ZZ / 2) saves one CNOT of three (Shende, Bullock, Markov 2006).
    """
    if len(qubits) != 2:
        circuit.compose(synthesized_block(unitary).circuit, qubits, inplace=True)
        return np.ones(len(unitary))
    special = unitary / np.linalg.det(unitary) ** 0.25
    invariant = (special @ _YY @ special.T @ _YY).diagonal()
    diagonal = np.exp(0.5j * _ZZ * np.arctan2(-invariant.sum().imag, (_ZZ @ invariant).real))
    # What is left is exp(i (a XX + b YY)) between local gates. Qiskit's own circuit for it rounds
    # nearly special cases, and at times takes a third CNOT for a rounding error.
    weyl = TwoQubitWeylDecomposition(diagonal[:, None] * unitary, fidelity=None)
    low, high = qubits
    circuit.unitary(weyl.K2r, low)
    circuit.unitary(weyl.K2l, high)
    circuit.rx(np.pi / 2, qubits)
    circuit.cx(low, high)
    circuit.rx(-2 * weyl.a, low)
    circuit.rz(-2 * weyl.b, high)
    circuit.cx(low, high)
    circuit.rx(-np.pi / 2, qubits)
    circuit.unitary(weyl.K1r, low)
    circuit.unitary(weyl.K1l, high)
    return diagonal.conj()
