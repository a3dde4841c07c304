"""A circuit on a line, with its gates gathered into blocks on two neighbouring qubits.

A block's matrix has the lower qubit as its highest bit, so that it reads along the line.
"""

from collections.abc import Callable

import numpy as np

from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS

MAX_LAYERS = 13
CX_UP, CX_DOWN = np.eye(4)[[0, 1, 3, 2]], np.eye(4)[[0, 3, 2, 1]]  # from the lower, the higher

PullBack = Callable[[np.ndarray], np.ndarray]


def require_line(circuit: LoweredCircuit, name: str) -> None:
    is_far = (circuit.controls != NO_CONTROL) & (np.abs(circuit.controls - circuit.targets) > 1)
    if is_far.any():
        low, high = sorted([circuit.controls[is_far][0], circuit.targets[is_far][0]])
        raise InputError(
            f"{name} is not on a line: a gate joins qubits {low} and {high}. Use gates between "
            "neighbours only, as the topology 'brick' does."
        )


def require_shallow(layers: int, name: str) -> None:
    if layers > MAX_LAYERS:
        raise InputError(
            f"{name} has {layers:,} layers of two-qubit gates, and past {MAX_SYSTEM_QUBITS} qubits "
            f"the limit is {MAX_LAYERS}, since each doubles the cost. Use fewer, or learn a "
            "shorter time and repeat the learned circuit."
        )


def u_matrices(angles: np.ndarray) -> np.ndarray:
    """Return the `u` gate of each row of theta, phi and lambda."""
    cos, sin = np.cos(angles[:, 0] / 2), np.sin(angles[:, 0] / 2)
    phi, lam = np.exp(1j * angles[:, 1:].T)
    return np.stack([cos, -lam * sin, phi * sin, phi * lam * cos], axis=1).reshape(-1, 2, 2)


def on_pair(lower: np.ndarray, higher: np.ndarray) -> np.ndarray:
    """Return the Kronecker products of 2 x 2 matrices."""
    product = lower[..., :, None, :, None] * higher[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], 4, 4)


class Blocks:
    """Block b acts on the qubits `bonds[b]` and `bonds[b] + 1`. They are in the order of time."""

    def __init__(self, circuit: LoweredCircuit) -> None:
        require_line(circuit, "The ansatz")
        self._angles = circuit.angles
        bonds, members = _gathered(circuit)
        self.bonds = np.array(bonds)
        # Round r holds the r-th gate of each block that has one; the longest blocks come first.
        self._order = np.argsort([-len(gates) for gates in members], kind="stable")
        lengths = np.array([len(members[block]) for block in self._order])
        self._rounds = [
            np.array([members[block][place] for block in self._order[lengths > place]])
            for place in range(lengths[0])
        ]
        owners = np.zeros(len(circuit.targets), int)
        for block, gates in enumerate(members):
            owners[gates] = block
        is_lower = circuit.targets == self.bonds[owners]
        self._is_u = circuit.controls == NO_CONTROL
        self._u_is_lower = is_lower[self._is_u, None, None]
        self._cnots = np.where(is_lower[:, None, None], CX_DOWN, CX_UP).astype(complex)

    def matrices(self, parameters: np.ndarray) -> tuple[np.ndarray, PullBack]:
        """Return the blocks G, and what turns E into the gradient of Re sum(E * G)."""
        angles = self._angles.values(parameters)[:-1].reshape(-1, 3)
        us, gates, is_lower = u_matrices(angles), self._cnots.copy(), self._u_is_lower
        gates[self._is_u] = on_pair(
            np.where(is_lower, us, np.eye(2)), np.where(is_lower, np.eye(2), us)
        )
        products = np.tile(np.eye(4, dtype=complex), (len(self.bonds), 1, 1))
        so_far = np.empty_like(gates)
        for members in self._rounds:
            so_far[members] = products[: len(members)] = gates[members] @ products[: len(members)]
        matrices = np.empty_like(products)
        matrices[self._order] = products

        def pull_back(cotangents: np.ndarray) -> np.ndarray:
            # A change du = K u changes the sum by Tr(K P E^T G P^H), with P the product up to u.
            turned = cotangents[self._order].mT @ products
            whole = np.empty_like(gates)
            for members in self._rounds:
                whole[members] = turned[: len(members)]
            before = so_far[self._is_u]
            pair = (before @ whole[self._is_u] @ before.conj().mT).reshape(-1, 2, 2, 2, 2)
            lower, higher = pair.trace(axis1=2, axis2=4), pair.trace(axis1=1, axis2=3)
            own, phi = np.where(is_lower, lower, higher), np.exp(1j * angles[:, 1])
            by_theta = (phi * own[:, 0, 1] - phi.conj() * own[:, 1, 0]).real / 2
            by_lambda = np.einsum("gi,gij,gj->g", us[:, :, 1].conj(), own, us[:, :, 1])
            gradient = np.stack([by_theta, -own[:, 1, 1].imag, -by_lambda.imag], axis=1)
            return self._angles.pull_back(parameters, np.append(gradient, 0.0))

        return matrices, pull_back


def _gathered(circuit: LoweredCircuit) -> tuple[list[int], list[list[int]]]:
    """A `u` joins the next block on its qubit, or else the last. Every qubit gets a block."""
    qubits = circuit.num_qubits
    bonds: list[int] = []
    members: list[list[int]] = []
    latest: list[int | None] = [None] * qubits
    waiting: list[list[int]] = [[] for _ in range(qubits)]

    def block_on(bond: int) -> list[int]:
        if (block := latest[bond]) is None or block != latest[bond + 1]:
            latest[bond] = latest[bond + 1] = block = len(bonds)
            bonds.append(bond)
            members.append([])
        members[block] += waiting[bond] + waiting[bond + 1]
        waiting[bond], waiting[bond + 1] = [], []
        return members[block]

    pairs = zip(circuit.controls.tolist(), circuit.targets.tolist(), strict=True)
    for gate, (control, target) in enumerate(pairs):
        (waiting[target] if control == NO_CONTROL else block_on(min(control, target))).append(gate)
    for qubit in range(qubits):
        if (block := latest[qubit]) is None:
            block_on(min(qubit, qubits - 2))
        else:
            members[block] += waiting[qubit]
            waiting[qubit] = []
    return bonds, members
