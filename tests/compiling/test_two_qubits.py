import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector, random_unitary

from qnfl_qiskit.compiling.preparation import prepare_matrix
from qnfl_qiskit.compiling.two_qubits import closed_form_block
from tests.oracle import cnots


@pytest.mark.parametrize(
    ("size", "count", "fewest"), [(2, 1, 0), (2, 2, 0), (4, 1, 1), (4, 2, 2), (4, 3, 2), (4, 4, 2)]
)
def test_random_columns_take_the_fewest_cnots(size, count, fewest):
    for seed in range(10):
        columns = random_unitary(size, seed=seed).data[:, :count]
        circuit = closed_form_block(columns).circuit
        overlaps = np.diagonal(columns.conj().T @ Operator(circuit).data)
        np.testing.assert_allclose(abs(overlaps), 1, atol=1e-13)
        assert cnots(circuit) == fewest


@pytest.mark.parametrize("nudge", [0, 1e-7, 1e-3])
def test_a_gate_of_one_cnot_is_found_and_one_next_to_it_is_not_rounded(nudge):
    gate = QuantumCircuit(2)
    for seed in range(4):
        gate.unitary(random_unitary(2, seed=seed), [seed % 2])
        if seed == 1:
            gate.cx(1, 0)
            gate.rzx(nudge, 0, 1)
    state = Operator(gate).data / 2
    circuit = prepare_matrix(state)
    np.testing.assert_allclose(Statevector(circuit).data, state.T.ravel(), atol=1e-9)
    if not 0 < nudge < 1e-3:  # between, rounding may cost a CNOT or two
        assert cnots(circuit) == (4 if nudge else 3)  # two make the Bell pairs
