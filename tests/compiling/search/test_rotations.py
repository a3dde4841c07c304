from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, SparsePauliOp, random_unitary
from scipy.linalg import expm

from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.compiling.search.coupling import edges_of
from qnfl_qiskit.compiling.search.gates import draft_of, gates_of_circuit, gates_of_draft
from qnfl_qiskit.compiling.search.goal import Draft, Goal, fit
from qnfl_qiskit.compiling.search.moves import new_rows, random_units
from qnfl_qiskit.compiling.search.rotations import ANGLE, QUARTER, closed, opened, reorder
from tests.oracle import cnots

EDGES = edges_of("all", 3)


def along(axis, qubit):
    terms = [(pauli, [int(qubit)], weight) for pauli, weight in zip("XYZ", axis, strict=True)]
    return SparsePauliOp.from_sparse_list(terms, 3).to_matrix()


def operator(table, ends):
    gates = [expm(-0.5j * r[2] * along(r[4:7], r[0]) @ along(r[7:], r[1])) for r in table]
    gates += [end[0] * np.eye(8) - 1j * along(end[1:], qubit) for qubit, end in enumerate(ends)]
    return Operator(reduce(lambda product, gate: gate @ product, gates))


def random_table(rng, angles):
    pairs = np.array(EDGES)[rng.integers(3, size=len(angles))]
    return new_rows(pairs, angles, rng), random_units(rng, 3, 4)


def close(table, ends):
    opened(table, ends, 1e-9)
    table = table[table[:, ANGLE] != 0].repeat(2, axis=0)
    table[1::2, ANGLE] = 0
    count = closed(table, ends)
    return Draft(table[table[:, ANGLE] != 0], ends, count, 1.0)


@pytest.mark.parametrize("seed", range(6))
def test_rewrites_keep_the_unitary_and_never_undercount_its_cnots(seed):
    rng = np.random.default_rng(seed)
    table, ends = random_table(rng, rng.choice([0.4, -2.0, *QUARTER * np.arange(-2, 4)], 14))
    truth = operator(table, ends)
    reorder(table, rng.random(len(table)))
    draft = close(table, ends)
    circuit = gates_of_draft(draft).circuit()
    assert operator(draft.table, draft.ends).equiv(truth)
    assert Operator(circuit).equiv(truth)
    assert cnots(circuit) <= draft.cnots <= len(draft.table) * 3 / 2


def test_nested_pairs_of_cnots_cancel():
    circuit = QuantumCircuit(3)
    circuit.cx([0, 2, 2, 0], [1, 1, 1, 1])
    assert close(*draft_of(gates_of_circuit(circuit))[:2]).cnots == 0


def test_a_circuit_becomes_its_table():
    circuit = flattened(random_circuit(3, 8, seed=4))
    assert operator(*draft_of(gates_of_circuit(circuit))[:2]).equiv(circuit)


@pytest.mark.parametrize("groups", [(8,), (2, 1), (1,), (3, 5)])
def test_a_fit_reports_the_true_error_and_ends_at_a_minimum(groups):
    rng, count = np.random.default_rng(1), sum(groups)
    inputs, outputs = (random_unitary(8, seed).data[:, :count] for seed in (1, 2))

    def error(table, ends):
        overlaps = np.vecdot(outputs.T, (operator(table, ends).data @ inputs).T)
        traces = [part.sum() for part in np.split(overlaps, np.cumsum(groups)[:-1])]
        return 1 - (np.abs(traces).sum() / count) ** 2

    table, ends = random_table(rng, rng.normal(size=1 if count == 1 else 4))
    goal = Goal(inputs, outputs, groups, EDGES, 0.0)
    reported, _ = fit(goal, table, ends, np.array([[1, 500, 0.0]]))
    assert reported == pytest.approx(error(table, ends), abs=1e-6)
    for _ in range(5):
        nearby = table + 3e-3 * rng.normal(size=table.shape) * (np.arange(10) >= ANGLE)
        nearby[:, 4:7] /= np.linalg.norm(nearby[:, 4:7], axis=1, keepdims=True)
        nearby[:, 7:] /= np.linalg.norm(nearby[:, 7:], axis=1, keepdims=True)
        assert error(nearby, ends) > error(table, ends)
