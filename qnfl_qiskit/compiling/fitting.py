"""Small isometries, as circuits with about the fewest CNOTs between neighbours."""

import math
from itertools import chain

import numpy as np

from qnfl_qiskit.circuits.synthesis import TOLERANCE, Block, applied, qubits_for
from qnfl_qiskit.compiling.search.coupling import edges_of
from qnfl_qiskit.compiling.search.goal import Goal
from qnfl_qiskit.compiling.search.pieces import first_verified, shortened_briefly
from qnfl_qiskit.compiling.search.starts import generic_fit
from qnfl_qiskit.support.threads import one_blas_thread

# Of real numbers to match. A fit of this size takes a fraction of a second.
_MAX_NUMBERS = 250
# Many starts, so that no generic fit needs a CNOT more than the others.
_STARTS = 30
# The search's patience: a glance at any columns, and more where they look special.
_GLANCE, _LOOK = 5e-5, 0.08


def fitted_block(columns: np.ndarray) -> Block | None:
    """Fit a circuit to orthonormal columns, up to a phase for each. None if it is out of reach."""
    dimension, count = columns.shape
    first_columns, qubits = np.eye(dimension, count, dtype=complex), qubits_for(dimension)
    tol = (TOLERANCE / 100) ** 2 / count
    goal = Goal(first_columns, columns, (1,) * count, edges_of("line", qubits), tol)
    if goal.numbers > _MAX_NUMBERS:
        return None
    # Each qubit brings two angles and each CNOT four, but fewer while its qubits are new.
    fewest = math.ceil((goal.numbers - qubits - qubits_for(count)) / 4)
    usual = fewest + goal.numbers // 60  # larger fits crawl unless they have a few to spare
    counts = chain([0], np.repeat([usual, usual + 1, usual + 2 + usual // 4], _STARTS).tolist())
    rng = np.random.default_rng(0)
    with one_blas_thread(goal.numbers):
        gates = first_verified(goal, (generic_fit(goal, cnots, rng)[0] for cnots in counts))
        if gates is None:
            return None
        patience = _GLANCE * goal.numbers + _LOOK * (qubits > 2 and _looks_special(columns))
        short, _ = shortened_briefly(goal, gates, patience, rng, from_it=False)
    # Generic columns keep their one shape, so that all samples meet the same noise.
    gates = short if short.cnots < fewest else gates
    circuit = gates.circuit()
    return Block(circuit, applied(circuit, first_columns))


def may_be_shorter(state: np.ndarray, cnots: int) -> bool:
    """Whether a state, system by reference, may be prepared with fewer CNOTs than these."""
    dimension, count = state.shape
    numbers = count * (2 * dimension - count - 1)
    return numbers <= _MAX_NUMBERS or 4 * cnots > numbers


def _looks_special(columns: np.ndarray) -> bool:
    """Whether amplitudes repeat, or a cut of the line has less entanglement than it could."""
    state = columns[:, 0]
    cuts = (state.reshape(2**low, -1) for low in range(1, qubits_for(len(state))))
    return np.diff(np.sort(abs(state))).min() < 1e-12 or any(
        np.linalg.matrix_rank(cut, TOLERANCE) < min(cut.shape) for cut in cuts
    )
