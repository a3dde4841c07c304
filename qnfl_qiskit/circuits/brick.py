"""The brick wall: layers of general two-qubit gates, on even and odd bonds in turn."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qnfl_qiskit.circuits.angles import AngleMap
from qnfl_qiskit.circuits.cartan import decompose, near_identity, u_angles
from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit, check_gate_count

BRICK = "brick"
ANGLES_PER_GATE = 9
WIDE_LAYERS = 7

_START_SPREAD = 0.05
# A gate's steps as control and target, from its bond: two `u`, and the core of `decompose`.
_CONTROLS = np.array([NO_CONTROL, NO_CONTROL, 1, NO_CONTROL, NO_CONTROL, 0, NO_CONTROL, 1])
_TARGETS = np.array([0, 1, 0, 0, 1, 1, 1, 0])
_FREE_ANGLES = np.array([0, 1, 2, 3, 4, 5, 8, 9, 12])  # among those of its five `u`


@dataclass(frozen=True, eq=False)
class Wall:
    """Each gate has a `u` on both qubits and three CNOTs, and a last `u` ends every qubit.

    The first layer starts at the bond `first`, 0 or 1. `initial` holds the angles of a user's
    circuit to start from, and `origin` that circuit's identity.
    """

    qubits: int
    layers: int
    first: int = 0
    initial: np.ndarray | None = field(default=None, repr=False)
    origin: str | None = None

    def bonds_of(self, layer: int) -> np.ndarray:
        return np.arange((self.first + layer) % 2, self.qubits - 1, 2)

    @cached_property
    def bonds(self) -> np.ndarray:
        """The lower qubit of each gate, layer by layer."""
        check_gate_count(self.layers * self.qubits * len(_TARGETS) // 2)
        return np.concatenate([self.bonds_of(layer) for layer in range(self.layers)])

    @cached_property
    def ansatz(self) -> LoweredCircuit:
        bonds, count = self.bonds[:, None], len(self.bonds)
        controls = np.where(_CONTROLS == NO_CONTROL, NO_CONTROL, bonds + _CONTROLS)
        rows = np.append(
            15 * np.arange(count)[:, None] + _FREE_ANGLES, 15 * count + np.arange(3 * self.qubits)
        )
        size = len(rows)
        return LoweredCircuit(
            self.qubits,
            np.append(controls, [NO_CONTROL] * self.qubits).astype(np.int32),
            np.append(bonds + _TARGETS, np.arange(self.qubits)).astype(np.int32),
            AngleMap(size, np.zeros(rows[-1] + 2), rows, np.arange(size), np.ones(size)),
        )

    def angles_of(self, gates: np.ndarray, singles: np.ndarray | None = None) -> np.ndarray:
        """Return the parameters for these 4 x 4 matrices, after a 2 x 2 one on each qubit."""
        before, cores, after = decompose(gates)
        carried = np.tile(np.eye(2, dtype=complex), (self.qubits, 1, 1))
        if singles is not None:
            carried[:] = singles
        done = 0
        for layer in range(self.layers):
            qubits = self.bonds_of(layer)[:, None] + [0, 1]
            own, done = slice(done, done + len(qubits)), done + len(qubits)
            before[own] = before[own] @ carried[qubits]
            carried[qubits] = after[own]
        leading = u_angles(before.reshape(-1, 2, 2)).reshape(-1, 6)
        return np.append(np.hstack([leading, cores]), u_angles(carried))

    def start(self, rng: np.random.Generator) -> np.ndarray:
        return self.angles_of(self.near_identity(rng)) if self.initial is None else self.initial

    def near_identity(self, rng: np.random.Generator) -> np.ndarray:
        """Return a random matrix for each gate."""
        return near_identity(len(self.bonds), _START_SPREAD, rng)


def layers_for(qubits: int, angles: float) -> int:
    """The fewest layers that have this many angles, beyond the last `u` of each qubit."""
    if qubits <= 2:
        return 1
    return max(2, math.ceil(2 * (angles - 3 * qubits) / (ANGLES_PER_GATE * (qubits - 1))))
