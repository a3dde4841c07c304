"""A search's circuits as `u` gates and CNOTs, with their errors in double precision."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.synthesis import two_qubit_cnot_decompose

from qnfl_qiskit.circuits.angles import AngleMap
from qnfl_qiskit.circuits.cartan import u_angles
from qnfl_qiskit.circuits.lowering import NO_CONTROL, LoweredCircuit
from qnfl_qiskit.compiling.search.goal import Draft, Goal, error_at
from qnfl_qiskit.compiling.search.rotations import ANGLE, AXES, FREE, QUARTER, WIDTH
from qnfl_qiskit.engine.column_fit import ColumnFit
from qnfl_qiskit.optimize.least_squares import levenberg_marquardt

Step = tuple[int, Any]
"""A qubit and its gate's matrix, or a CNOT's control and target."""

_ROUNDING = 1e-26
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_UNITS = np.array([np.eye(2), *(-1j * _PAULIS)])
# A CNOT is a quarter turn about -Z on its control and X on its target, and then these gates.
_CNOT_AXES = -_PAULIS[2], _PAULIS[0]
_CNOT_GATES = (_UNITS[0] + _UNITS[[3, 1]]) / np.sqrt(2)
_CNOT_FRAMES = np.linalg.eigh(_CNOT_AXES).eigenvectors


class Gates(NamedTuple):
    """A `u` on every qubit, and then each CNOT with a `u` on its control and one on its target."""

    pairs: np.ndarray
    angles: np.ndarray
    error: float = 1.0
    phase: float = 0.0

    @property
    def cnots(self) -> int:
        return len(self.pairs)

    @property
    def qubits(self) -> int:
        return len(self.angles) // 3 - 2 * self.cnots

    def matrices(self) -> np.ndarray:
        """Return the `u` gates, with determinant 1."""
        theta, phi, lam = self.angles.reshape(-1, 3).T / 2
        cos, sin = np.cos(theta), np.sin(theta)
        parts = [cos * np.cos(phi + lam), sin * np.sin(lam - phi), sin * np.cos(lam - phi)]
        return np.tensordot(np.transpose([*parts, cos * np.sin(phi + lam)]), _UNITS, 1)

    def steps(self) -> Iterator[Step]:
        matrices = iter(self.matrices())
        yield from zip(range(self.qubits), matrices, strict=False)
        for control, target in self.pairs.tolist():
            yield from ((control, target), (control, next(matrices)), (target, next(matrices)))

    def split(self, cuts: Sequence[int]) -> list["Gates"]:
        """Cut the circuit before these CNOTs."""
        steps = list(self.steps())
        bounds = [0, *(self.qubits + 3 * cut for cut in cuts), len(steps)]
        return [merged(steps[start:end], self.qubits) for start, end in pairwise(bounds)]

    def ansatz(self) -> LoweredCircuit:
        qubits = self.qubits
        controls = np.full((self.cnots, 3), NO_CONTROL)
        controls[:, 0] = self.pairs[:, 0]
        angles = AngleMap.independent(len(self.angles))
        angles.constants[-1] = self.phase
        return LoweredCircuit(
            qubits,
            np.append([NO_CONTROL] * qubits, controls).astype(np.int32),
            np.append(range(qubits), self.pairs[:, [1, 0, 1]]).astype(np.int32),
            angles,
        )

    def circuit(self) -> QuantumCircuit:
        bound = self.ansatz()
        none = np.zeros(0, int)
        angles = AngleMap(0, np.append(self.angles, self.phase), none, none, np.zeros(0))
        return LoweredCircuit(bound.num_qubits, bound.controls, bound.targets, angles).circuit


def polished(gates: Gates, goal: Goal, steps: int = 0, enough: float = _ROUNDING) -> Gates:
    """Find the error and the global phase, after at most so many steps of a descent."""
    fit = ColumnFit(gates._replace(phase=0.0).ansatz(), goal.inputs, goal.outputs, goal.groups, 0)
    descent = levenberg_marquardt(fit.residuals, gates.angles, stall=0.3, damping=1e-6)
    for step in islice(descent, steps + 1):
        phase = float(np.angle(np.vdot(fit.outputs, goal.outputs)))
        if 2 * step.value <= enough:
            break
    return Gates(gates.pairs, step.x, error_at(2 * step.value), phase)


def gates_of_circuit(flat: QuantumCircuit) -> Gates:
    """Read a circuit of one-qubit gates and CNOTs."""
    return merged(_steps(flat, range(flat.num_qubits)), flat.num_qubits)


def gates_of_draft(draft: Draft) -> Gates:
    return merged(_draft_steps(draft), len(draft.ends))


def draft_of(gates: Gates) -> Draft:
    """Push the one-qubit gates to the end, which turns the CNOTs' axes."""
    matrices = gates.matrices()
    ends, following = matrices[: gates.qubits], iter(matrices[gates.qubits :])
    table = np.zeros((gates.cnots, WIDTH))
    for row, pair in zip(table, gates.pairs, strict=True):
        axes = ends[pair].conj().mT @ _CNOT_AXES @ ends[pair]
        axes = np.einsum("kij,sji->sk", _PAULIS, axes).real / 2
        row[:] = *sorted(pair), QUARTER, 0, *axes[pair.argsort()].ravel()
        ends[pair] = [next(following), next(following)] @ _CNOT_GATES @ ends[pair]
    quaternions = np.einsum("kij,qij->qk", _UNITS.conj(), ends).real / 2
    return Draft(table, np.ascontiguousarray(quaternions), gates.cnots, gates.error)


def _steps(flat: QuantumCircuit, qubits: Iterable[int]) -> Iterator[Step]:
    index = dict(zip(flat.qubits, qubits, strict=True))
    for gate in flat.data:
        first, *target = (index[qubit] for qubit in gate.qubits)
        yield first, target[0] if target else gate.matrix


def _draft_steps(draft: Draft) -> Iterator[Step]:
    table = draft.table
    pairs = table[:, :2].astype(int).tolist()
    axes = np.tensordot(table[:, AXES:].reshape(-1, 2, 3), _PAULIS, 1)
    before = _CNOT_FRAMES @ np.linalg.eigh(axes).eigenvectors.conj().mT
    after = (_CNOT_GATES @ before).conj().mT
    run: dict[int, np.ndarray] = {}  # the product so far of each run of free angles
    for row, (low, high) in enumerate(pairs):
        if not table[row, FREE]:
            yield from zip((low, high), before[row], strict=True)
            yield low, high
            yield from zip((low, high), after[row], strict=True)
            continue
        half, generator = table[row, ANGLE] / 2, np.kron(axes[row, 1], axes[row, 0])
        so_far = run.pop(low, np.eye(4))
        run[low] = np.cos(half) * so_far - 1j * np.sin(half) * generator @ so_far
        if next((pair for pair in pairs[row + 1 :] if {low, high} & {*pair}), None) != [low, high]:
            yield from _steps(two_qubit_cnot_decompose(run.pop(low)), (low, high))
    yield from enumerate(np.tensordot(draft.ends, _UNITS, 1))


def merged(steps: Iterable[Step], qubits: int) -> Gates:
    """Multiply up the one-qubit gates between CNOTs."""
    matrices, latest, pairs = [np.eye(2)] * qubits, list(range(qubits)), []
    for qubit, action in steps:
        if isinstance(action, int):
            pairs.append((qubit, action))
            latest[qubit], latest[action] = len(matrices), len(matrices) + 1
            matrices += [np.eye(2)] * 2
        else:
            matrices[latest[qubit]] = action @ matrices[latest[qubit]]
    return Gates(np.array(pairs, int).reshape(-1, 2), u_angles(np.array(matrices)).ravel())
