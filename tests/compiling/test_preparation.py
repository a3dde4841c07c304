import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits import synthesis
from qnfl_qiskit.circuits.synthesis import Block, flattened, synthesized_block
from qnfl_qiskit.compiling import preparation
from qnfl_qiskit.compiling.preparation import prepare_matrix
from tests.oracle import cnots
from tests.problems import schmidt_state


def assert_prepares(circuit, state):
    assert np.linalg.norm(Statevector(circuit).data - state) < 1e-9


@pytest.mark.parametrize(
    ("system", "reference"),
    [(1, 0), (1, 1), (1, 3), (2, 1), (3, 0), (3, 2), (2, 3), (7, 0), (7, 1)],
)
def test_random_states_are_prepared_with_their_phase(system, reference):
    state = random_statevector(2 ** (system + reference), seed=system + 10 * reference)
    circuit = qnfl.prepare_state(state, system_qubits=system)
    assert_prepares(circuit, state.data)
    assert circuit.count_ops().keys() <= {"u", "cx"}
    registers = [("system", system), ("reference", reference)][: 1 + bool(reference)]
    assert [(register.name, register.size) for register in circuit.qregs] == registers


@pytest.mark.parametrize("fit", [True, False])
@pytest.mark.parametrize("small", [1e-3, 1e-6, 1e-8, 1e-10, 1e-11, 1e-13])
def test_tiny_and_nearly_equal_amplitudes(small, fit):
    for seed, amplitudes in enumerate([[1, 0.3, small], [1, small], 1 + small * np.arange(4)]):
        state = schmidt_state(amplitudes, 3, 2, seed)
        assert_prepares(prepare_matrix(state.reshape(4, 8).T, fit), state)


@pytest.mark.parametrize("noise", [0, 1e-8, 1e-7, 1e-6])
def test_perturbed_bell_pairs_which_qiskit_can_get_wrong(noise):
    state = np.eye(8).ravel() / 8**0.5 + noise * random_statevector(64, seed=3).data
    state /= np.linalg.norm(state)
    assert_prepares(qnfl.prepare_state(state, 3), state)


def test_plain_states_get_plain_circuits():
    assert cnots(qnfl.prepare_state(np.eye(8).ravel() / 8**0.5, 3)) == 3
    assert cnots(qnfl.prepare_state(Statevector.from_label("1+r0-"), 3)) == 0


@pytest.mark.parametrize(("support", "count"), [([0, 15], 3), ([1, 2, 4, 8], 5)], ids=["GHZ", "W"])
def test_structured_states_get_short_circuits_and_always_the_same(support, count):
    state = np.bincount(support, minlength=16) / len(support) ** 0.5
    circuit = qnfl.prepare_state(state, 4)
    assert_prepares(circuit, state)
    assert cnots(circuit) <= count
    assert qnfl.prepare_state(state, 4) == circuit


def test_a_circuit_is_a_state_too():
    circuit = QuantumCircuit(3)
    circuit.ry(0.7, 2)
    circuit.cx(2, 0)
    circuit.sx(1)
    assert_prepares(qnfl.prepare_state(circuit, 2), Statevector(circuit).data)


@pytest.mark.parametrize(
    ("state", "qubits", "message"),
    [
        ([1, 0, 0, 0], 3, "system_qubits must be at most 2"),
        ([1, 1], 1, "norm"),
        ([np.nan, 1], 1, "NaN"),
        ([1, 0, 0], 1, "power of two"),
    ],
)
def test_bad_states_are_refused(state, qubits, message):
    with pytest.raises(ValueError, match=message):
        qnfl.prepare_state(state, qubits)


@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-7, 1e-9])
@pytest.mark.parametrize("qubits", [2, 3])
def test_synthesis_does_not_round_a_unitary_near_the_identity(qubits, size):
    basis = random_unitary(2**qubits, seed=qubits).data
    unitary = (basis * np.exp(1j * size * np.arange(2**qubits))) @ basis.conj().T
    circuit = QuantumCircuit(qubits)
    circuit.unitary(unitary, range(qubits))
    assert np.abs(Operator(flattened(circuit)).data - unitary).max() < 1e-9


def test_a_wrong_synthesis_is_never_returned(monkeypatch):
    monkeypatch.setattr(synthesis, "_synthesize", lambda columns: QuantumCircuit(2))
    with pytest.raises(qnfl.RunError, match="could not synthesize"):
        synthesized_block(random_unitary(4, seed=1).data)


def test_a_wrong_preparation_is_never_returned(monkeypatch):
    nothing = Block(QuantumCircuit(2), np.eye(4, 1))
    monkeypatch.setattr(preparation, "closed_form_block", lambda columns: nothing)
    with pytest.raises(qnfl.RunError, match="check against its state"):
        qnfl.prepare_state(random_statevector(4, seed=1), 2)
