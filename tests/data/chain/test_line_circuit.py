import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary
from scipy.sparse.linalg import expm_multiply

from qnfl_qiskit import InputError
from qnfl_qiskit.data.chain import mps
from qnfl_qiskit.data.chain.line_circuit import LineCircuit
from tests.chains import (
    evolution,
    hamiltonian,
    infidelity,
    product_pairs,
    random_state,
    random_wall,
    vector_of,
)

ISING = [("ZZ", (0, 1)), ("X", (0,)), ("Z", (0,))]


@pytest.mark.parametrize("seed", range(3))
def test_gates_some_sites_apart_and_in_any_order_act_as_in_qiskit(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(9)
    inner = QuantumCircuit(3)
    inner.cry(0.4, 2, 0)
    inner.t(1)
    for _ in range(6):
        for gate in (inner.to_gate(), random_unitary(8, rng), random_unitary(2, rng)):
            near = rng.integers(4) + rng.permutation(6)
            circuit.append(gate, near[: gate.num_qubits].tolist())
        circuit.ccx(*near[:3].tolist())
        circuit.barrier()
    circuit.cx(8, 1)
    given = random_state(9, 3, rng)
    made, error = LineCircuit(circuit, "it").apply(given)
    assert infidelity(vector_of(made), Statevector(vector_of(given)).evolve(circuit).data) < 1e-10
    assert error < 1e-10


@pytest.mark.parametrize(
    ("qubits", "shapes"),
    [
        (13, ISING),
        (8, [("XY", (0, 1)), ("ZZ", (0, 1)), ("ZX", (0, 2)), ("XZY", (0, 1, 2))]),
        (8, [("YZ", (3, 0)), ("X", (0,))]),
        (8, [("ZZ", (0, 6)), ("ZZ", (0, 1))]),
        (7, [("X", (0,)), ("Y", (0,))]),
        (2, ISING),
    ],
)
def test_a_pauli_evolution_is_the_exact_one_within_about_the_stated_error(qubits, shapes):
    operator, given = hamiltonian(qubits, shapes), random_state(qubits, 1, np.random.default_rng(1))
    made, error = LineCircuit(evolution(operator, -1.3), "it").apply(given)
    exact = expm_multiply(1.3j * operator.to_matrix(sparse=True), vector_of(given))
    assert infidelity(vector_of(made), exact) < 3 * error + 1e-13 < 1e-7


def test_the_stated_error_covers_a_coarse_truncation(monkeypatch):
    monkeypatch.setattr(mps, "_STEP_CUTOFF", 1e-7)
    monkeypatch.setattr(mps, "_MOST_DROPPED", 1)
    circuit = evolution(hamiltonian(11), 2, steps=8).decompose()
    given = random_state(11, 1, np.random.default_rng(1))
    made, error = LineCircuit(circuit, "it").apply(given)
    true = infidelity(vector_of(made), Statevector(vector_of(given)).evolve(circuit).data)
    assert 1e-7 < true < error < 30 * true


@pytest.mark.parametrize("error", [1e-2, 1e-4])
def test_a_truncated_state_is_smaller_normalised_and_within_the_error(error):
    state = product_pairs(evolution(hamiltonian(13), 2, steps=4).decompose(), 1).outputs[0]
    cut = state.truncated(error, 2)
    assert cut.bond_dimension < state.bond_dimension
    assert np.linalg.norm(vector_of(cut)) == pytest.approx(1, abs=1e-12)
    assert 0 < infidelity(vector_of(cut), vector_of(state)) < error


def with_gate(name, *arguments):
    circuit = QuantumCircuit(30)
    getattr(circuit, name)(*arguments)
    return circuit


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (with_gate("cx", 29, 0), "not on a line: 'cx' joins qubits 0 and 29.*at most 7"),
        (evolution(hamiltonian(30, [*ISING, ("ZZ", (0, 5))]), 1), "term ZZ.*at most 4 apart"),
        (evolution(SparsePauliOp("X" * 30), 1), "not on a line"),
        (evolution(hamiltonian(30), 1e9), "gates to simulate.*shorter time"),
        (random_wall(30, 12), "too entangling.*limit of 128.*shorter time"),
        (with_gate("rx", np.nan, 3), "NaN"),
        (with_gate("rx", Parameter("a"), 3), "without values"),
        (with_gate("initialize", [0, 1], 3), "no unitary matrix"),
        (with_gate("append", Gate("opaque", 2, []), [3, 4]), "'opaque'.*no unitary matrix"),
        (QuantumCircuit(1001), "limit is 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_target_that_cannot_be_simulated_is_refused_with_the_cause(target, message):
    with pytest.raises(InputError, match=message):
        product_pairs(target, 2)
