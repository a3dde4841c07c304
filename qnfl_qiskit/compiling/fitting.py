"""Small isometries, fitted numerically with about the fewest CNOTs between neighbours."""

import math
from collections.abc import Iterator

import numpy as np

from qnfl_qiskit.circuits.synthesis import TOLERANCE, Block, applied, qubits_for
from qnfl_qiskit.compiling.search.coupling import edges_of
from qnfl_qiskit.compiling.search.gates import Gates, gates_of_draft, polished
from qnfl_qiskit.compiling.search.goal import Goal
from qnfl_qiskit.compiling.search.search import NEAR, Search
from qnfl_qiskit.compiling.search.starts import generic_cnots, generic_fit
from qnfl_qiskit.support.threads import one_blas_thread

# Of real numbers to match. A fit of this size takes a fraction of a second.
_MAX_NUMBERS = 250
# Many starts, so that no generic fit needs a CNOT more than the others.
_STARTS = 30
_POLISH_STEPS = 60
_WORK_A_NUMBER = 2e-4


def fitted_block(columns: np.ndarray) -> Block | None:
    """Fit a circuit to orthonormal columns, up to a phase for each. None if it is out of reach."""
    dimension, count = columns.shape
    first_columns = np.eye(dimension, count, dtype=complex)
    line = edges_of("line", qubits_for(dimension))
    goal = Goal(first_columns, columns, (1,) * count, line, (TOLERANCE / 100) ** 2 / count)
    if goal.numbers > _MAX_NUMBERS:
        return None
    with one_blas_thread(goal.numbers):
        gates = next(filter(lambda each: each.error <= goal.tol, _generic_fits(goal)), None)
    if gates is None:
        return None
    search = Search(goal, 0, gates)
    search.run_briefly(_WORK_A_NUMBER * goal.numbers)
    # Generic columns keep their one shape, so that all samples get the same qubits and noise.
    if search.best.cnots < generic_cnots(goal):
        gates = search.best
    circuit = gates.circuit()
    return Block(circuit, applied(circuit, first_columns))


def _generic_fits(goal: Goal) -> Iterator[Gates]:
    """Try ever more CNOTs along the line. Generic columns all end at the first count."""
    rng = np.random.default_rng(0)
    # Each qubit brings two angles and each CNOT four, but fewer while its qubits are new.
    idle = goal.qubits - qubits_for(len(goal.groups))
    # Larger fits crawl unless they have a few to spare.
    fewest = math.ceil((goal.numbers - 2 * goal.qubits + idle) / 4) + goal.numbers // 60
    for cnots in (fewest, fewest + 1, fewest + 2 + fewest // 4) if goal.edges else (0,):
        for _ in range(_STARTS):
            if (draft := generic_fit(goal, cnots, rng)[0]).error <= NEAR:
                yield polished(gates_of_draft(draft), goal, _POLISH_STEPS, goal.tol)
