"""Columns on one or two qubits in closed form, which needs neither a search nor compiling."""

import numpy as np
from qiskit.circuit.library import RXGate, RYGate, RZGate
from qiskit.synthesis import TwoQubitWeylDecomposition

from qnfl_qiskit.circuits.synthesis import TOLERANCE, Block, applied, completed, qubits_for
from qnfl_qiskit.compiling.search.gates import Step, merged

_YY = np.fliplr(np.diag([-1, 1, 1, -1]))
_ZZ = np.array([1, -1, -1, 1])
_Y_TO_Z = RXGate(np.pi / 2).to_matrix()
_CNOT: Step = (0, 1)


def closed_form_block(columns: np.ndarray) -> Block | None:
    """Return a circuit for the columns up to a phase each: one CNOT for a state, and else two.

    It is None on more qubits, and where rounding spoils it, next to a gate of fewer CNOTs.
    """
    if len(columns) > 4:
        return None
    steps = [(0, completed(columns))] if len(columns) == 2 else _steps(columns)
    circuit = merged(steps, qubits_for(len(columns))).circuit()
    made = applied(circuit, np.eye(*columns.shape))
    error = np.linalg.norm(made - columns * np.sign(np.vecdot(columns.T, made.T)))
    return Block(circuit, made) if error <= TOLERANCE / 10 else None


def may_take_one_cnot(columns: np.ndarray) -> bool:
    """Whether several columns on two qubits have the same concurrence, as one CNOT leaves them."""
    if len(columns) != 4 or columns.shape[1] == 1:
        return False
    return bool(np.ptp(np.abs(np.diagonal(columns.T @ _YY @ columns))) <= TOLERANCE)


def _steps(columns: np.ndarray) -> list[Step]:
    if columns.shape[1] == 1:
        high, amplitudes, low = np.linalg.svd(columns.reshape(2, 2))
        first = RYGate(2 * np.arctan2(amplitudes[1], amplitudes[0])).to_matrix()
        return [(0, first), _CNOT, (0, low.T), (1, high)]
    unitary = completed(columns)
    return two_cnot_steps(unitary * saving_phases(unitary))


def saving_phases(unitary: np.ndarray) -> np.ndarray:
    """Return phases for its columns that save one CNOT of three. Those of its transpose suit rows.

    They leave exp(i a XX + i b YY) between one-qubit gates (Shende, Markov and Bullock, Phys. Rev.
    A 69, 062321).
    """
    form = unitary.T @ _YY @ unitary / np.sqrt(np.linalg.det(unitary) + 0j)
    return np.exp(-0.5j * np.angle(form[0, 3] + form[1, 2].conj()) * _ZZ)


def two_cnot_steps(unitary: np.ndarray) -> list[Step]:
    """Qiskit's own circuit rounds nearly special gates, or takes a third CNOT for rounding."""
    weyl = TwoQubitWeylDecomposition(unitary, fidelity=None)
    core = [(0, RXGate(-2 * weyl.a).to_matrix()), (1, RZGate(-2 * weyl.b).to_matrix())]
    before = enumerate(_Y_TO_Z @ gate for gate in (weyl.K2r, weyl.K2l))
    after = enumerate(gate @ _Y_TO_Z.conj() for gate in (weyl.K1r, weyl.K1l))
    return [*before, _CNOT, *core, _CNOT, *after]
