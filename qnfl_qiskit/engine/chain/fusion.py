"""A circuit's gates multiplied into blocks on two neighbouring qubits, and the chain rule back."""

from collections.abc import Callable

import numpy as np

from qnfl_qiskit.circuits.blocks import require_line, u_matrices
from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.engine.jit import kernel

PullBack = Callable[[np.ndarray], np.ndarray]


class Blocks:
    """Block b acts on the qubits `bonds[b]` and `bonds[b] + 1`. They are in the order of time."""

    def __init__(self, circuit: LoweredCircuit) -> None:
        require_line(circuit, "The ansatz")
        self._angles = circuit.angles
        self.bonds, owners = _gathered(circuit)
        target_bits = np.where(circuit.targets == self.bonds[owners], 2, 1)
        self._gates = np.stack([owners, target_bits, circuit.controls == NO_CONTROL], axis=1)

    def matrices(self, parameters: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """Return the blocks G, and what turns E into the gradient of Re sum(E * G)."""
        angles = self._angles.values(parameters)[:-1].reshape(-1, 3)
        us, matrices = (
            u_matrices(angles),
            np.tile(np.eye(4, dtype=complex), (len(self.bonds), 1, 1)),
        )
        _multiply(self._gates, us, matrices, us[:0])

        def pull_back(cotangents: np.ndarray) -> np.ndarray:
            # A change du = K u changes the sum by Tr(K P E^T G P^H), with P the product up to u.
            traced, phi = np.zeros_like(us), np.exp(1j * angles[:, 1])
            _multiply(self._gates, us, cotangents.mT @ matrices, traced)
            by_theta = (phi * traced[:, 0, 1] - phi.conj() * traced[:, 1, 0]).real / 2
            by_lambda = np.einsum("gi,gij,gj->g", us[:, :, 1].conj(), traced, us[:, :, 1])
            gradient = np.stack([by_theta, -traced[:, 1, 1].imag, -by_lambda.imag], axis=1)
            return self._angles.pull_back(parameters, np.append(gradient, 0.0))

        return matrices, pull_back


@kernel
def _multiply(gates: np.ndarray, us: np.ndarray, blocks: np.ndarray, traced: np.ndarray) -> None:
    """Take each block M to g M, gate by gate.

    If `traced` has room, take it to g M g^H, and after each `u` trace out the other qubit.
    """
    done = 0
    for gate in range(len(gates)):
        m, bit, is_u = blocks[gates[gate, 0]], gates[gate, 1], gates[gate, 2]
        a, b, c, d = 0j, 1 + 0j, 1 + 0j, 0j
        if is_u:
            a, b, c, d = us[done, 0, 0], us[done, 0, 1], us[done, 1, 0], us[done, 1, 1]
        for low in range(0 if is_u else 3 - bit, 4 - bit, 3 - bit):  # a cx needs its control set
            for k in range(4):
                x, y = m[low, k], m[low + bit, k]
                m[low, k], m[low + bit, k] = a * x + b * y, c * x + d * y
            for k in range(4 if len(traced) else 0):
                x, y = m[k, low].conjugate(), m[k, low + bit].conjugate()
                m[k, low], m[k, low + bit] = (
                    (a * x + b * y).conjugate(),
                    (c * x + d * y).conjugate(),
                )
        for i in range(2 if is_u and len(traced) else 0):
            for k in range(2):
                traced[done, i, k] = m[i * bit, k * bit] + m[i * bit + 3 - bit, k * bit + 3 - bit]
        done += is_u


def _gathered(circuit: LoweredCircuit) -> tuple[np.ndarray, np.ndarray]:
    """Return the blocks' bonds, and each gate's block.

    A `u` joins the next block on its qubit, or else the last. Every qubit gets a block.
    """
    qubits, owners = circuit.num_qubits, [0] * len(circuit.targets)
    bonds: list[int] = []
    latest = [-1] * qubits
    waiting: list[list[int]] = [[] for _ in range(qubits)]

    def settle(qubit: int) -> None:
        for gate in waiting[qubit]:
            owners[gate] = latest[qubit]
        waiting[qubit].clear()

    def join(bond: int) -> None:
        if latest[bond] < 0 or latest[bond] != latest[bond + 1]:
            latest[bond] = latest[bond + 1] = len(bonds)
            bonds.append(bond)
        settle(bond)
        settle(bond + 1)

    pairs = zip(circuit.controls.tolist(), circuit.targets.tolist(), strict=True)
    for gate, (control, target) in enumerate(pairs):
        waiting[target].append(gate)
        if control != NO_CONTROL:
            join(min(control, target))
    for qubit in range(qubits):
        if latest[qubit] < 0:
            join(min(qubit, qubits - 2))
        settle(qubit)
    return np.array(bonds), np.array(owners, int)
