"""Where a search begins: a first exact circuit, random ones, and one that fits any target."""

import math

import numpy as np
from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.synthesis import synthesized_block
from qnfl_qiskit.compiling.search.coupling import routed
from qnfl_qiskit.compiling.search.gates import Gates, gates_of_circuit, polished
from qnfl_qiskit.compiling.search.goal import Draft, Goal, fit
from qnfl_qiskit.compiling.search.moves import new_rows, random_units
from qnfl_qiskit.compiling.search.rotations import FREE, QUARTER
from qnfl_qiskit.data.haar import haar_states

_FREE_FIT = np.array([[1, 200, 0.02]])
_MOST_ROWS = 120
_STEPS_A_NUMBER = 12


def synthesized(goal: Goal) -> Gates:
    """Return an exact circuit from Qiskit's synthesis, which is long but needs no luck."""
    inputs, outputs = (
        np.hstack([columns, np.linalg.qr(columns, "complete").Q[:, columns.shape[1] :]])
        for columns in (goal.inputs, goal.outputs)
    )
    matrix = outputs @ inputs.conj().T
    probe = haar_states(2, len(matrix), np.random.default_rng(0)).T
    return on_edges(synthesized_block(matrix, probe).circuit, goal)


def on_edges(flat: QuantumCircuit, goal: Goal) -> Gates:
    """Return a circuit of one-qubit gates and CNOTs, routed and with its error."""
    return polished(gates_of_circuit(routed(flat, goal.edges)), goal)


def fresh_start(
    goal: Goal, known: list[Draft], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit free rotations, in random order or in layers. Return table, final gates and work."""
    pairs, longest = goal.pairs, known[-1].cnots if known else 0
    most = min(_MOST_ROWS, generic_cnots(goal), max(9 * goal.qubits, 1.5 * longest))
    rows = max(1, round(most * rng.uniform(0.3, 1)))
    ends = random_units(rng, goal.qubits, 4)
    if rng.random() < 0.4:
        chosen, size = rng.integers(len(pairs), size=rows), 1.0
    else:
        order = rng.permutation(len(pairs)).repeat(rng.choice([1, 1, 2, 3]))
        chosen, size = np.resize(order, rows), rng.choice([0.1, 1])
    if size < 1:  # a short evolution in time is near the identity
        ends = np.eye(4)[[0] * goal.qubits]
    table = new_rows(pairs[chosen], size * rng.normal(size=rows), rng)
    return table, ends, fit(goal, table, ends, _FREE_FIT, sample=int(rng.integers(1 << 16)))[1]


def generic_cnots(goal: Goal) -> int:
    """The fewest CNOTs that have a parameter for each number to match."""
    # Each CNOT brings four and each qubit three. Fewer count where there are few columns.
    qubits, columns = goal.qubits, goal.inputs.shape[1]
    return max(0, math.ceil((goal.numbers - (3 if columns > 1 else 2) * qubits) / 4))


def generic_work(goal: Goal) -> float:
    """About the work of one `generic_fit`; infinite past the size of a 5-qubit unitary."""
    if goal.numbers > 4**5:
        return math.inf
    return 1e-3 + 2e-9 * goal.numbers**2 * max(goal.numbers, goal.inputs.size)


def generic_fit(goal: Goal, cnots: int, rng: np.random.Generator) -> tuple[Draft, float]:
    """Fit CNOTs that go through the edges in turn. Return the draft and the work."""
    table = new_rows(np.resize(goal.pairs, (cnots, 2)), QUARTER, rng)
    table[:, FREE] = 0
    return refitted(goal, Draft(table, random_units(rng, goal.qubits, 4), cnots, 1.0))


def refitted(goal: Goal, draft: Draft) -> tuple[Draft, float]:
    """Fit a draft's axes in place, for as long as that helps. Return it with the work."""
    stages, work = np.array([[1, 100 + _STEPS_A_NUMBER * goal.numbers, 1e-3]]), 0.0
    for _ in range(2):  # in single precision, the Hessian can spoil before the end
        error, spent = fit(goal, draft.table, draft.ends, stages)
        work += spent
    return draft._replace(error=error), work
