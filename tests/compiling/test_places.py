from itertools import combinations

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qnfl_qiskit.compiling.footprint import Occupation, side_by_side
from qnfl_qiskit.compiling.native import Compiler, check_fits_device, circuit_cost, operations_of
from qnfl_qiskit.compiling.places import find_places
from qnfl_qiskit.support.errors import InputError
from tests.backends.circuits import probabilities, probe, random_rows
from tests.backends.execution import light_cones


def measured(qubits, *pairs):
    circuit = QuantumCircuit(qubits)
    circuit.ry(0.3, range(qubits))
    for pair in pairs:
        circuit.cx(*pair)
    circuit.measure_all()
    return circuit


def qubits_of(circuit):
    return {qubit for _, qubits in operations_of(circuit) for qubit in qubits}


def on_places(circuit, target, **limits):
    occupation = Occupation.of(circuit, target)
    places = find_places(occupation, target, **limits)
    return places, [(circuit, dict(zip(occupation.qubits, each, strict=True))) for each in places]


SHAPES = {
    "one qubit": (measured(1), 80),
    "a path": (probe(4), 23),
    "a tree": (measured(6, (0, 1), (1, 2), (1, 3), (3, 4), (2, 5)), 12),
    "two pairs": (measured(4, (0, 2), (1, 3)), 23),
    "a ring, which needs swaps": (measured(8, *((n, (n + 1) % 8) for n in range(8))), 8),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_places_are_many_good_and_an_idle_qubit_apart(fez, shape):
    (circuit,) = Compiler(fez).compile([SHAPES[shape][0]])
    places, placed = on_places(circuit, fez)
    assert len(places) >= SHAPES[shape][1]
    distances = fez.build_coupling_map().distance_matrix
    assert all(distances[np.ix_(a, b)].min() >= 2 for a, b in combinations(places, 2))
    whole = side_by_side(placed, fez.num_qubits)
    check_fits_device(whole, fez)
    for name, qubits in operations_of(whole):
        assert fez[name][qubits].error <= (0.03 if len(qubits) == 2 else 0.1)
    success = [circuit_cost(side_by_side([each], fez.num_qubits), fez).success for each in placed]
    assert success == pytest.approx(sorted(success, reverse=True))
    assert success[-1] >= success[0] / 2


def test_one_way_gates_keep_their_direction(small_device):
    (circuit,) = Compiler(small_device).compile([probe(2)])
    places, placed = on_places(circuit, small_device)
    assert len(places) > 3
    check_fits_device(side_by_side(placed, small_device.num_qubits), small_device)


def test_circuits_side_by_side_keep_their_own_angles_and_bits(fez):
    (circuit,) = Compiler(fez).compile([probe()])
    _, placed = on_places(circuit, fez, most=12)  # past ten, names that sort as text would mix
    whole, rows = side_by_side(placed, fez.num_qubits), random_rows(12)
    assert [bits.name for bits in whole.cregs] == sorted(bits.name for bits in whole.cregs)
    for row, part in zip(rows, light_cones(whole.assign_parameters(rows.ravel())), strict=True):
        reads = sorted(part.get_instructions("measure"), key=lambda s: part.clbits.index(*s.clbits))
        order = [part.find_bit(step.qubits[0]).index for step in reads]
        state = Statevector(part.remove_final_measurements(inplace=False))
        np.testing.assert_allclose(state.probabilities(order), probabilities(row), atol=1e-9)


def test_the_limits_hold_for_the_compiled_circuit_and_for_its_places(fez):
    allowed = tuple(range(60, 120))
    (circuit,) = Compiler(fez, allowed).compile([probe(4)])
    places, _ = on_places(circuit, fez, allowed=allowed)
    assert len(places) > 5
    assert qubits_of(circuit).union(*places) <= set(allowed)
    assert len(on_places(circuit, fez, most=3)[0]) == 3
    with pytest.raises(InputError, match="physical_qubits names no 4 that are connected"):
        Compiler(fez, (0, 1, 2, 100)).compile([probe(4)])
    with pytest.raises(InputError, match="qubits are 0 to 155"):
        Compiler(fez, (0, 156))


def test_a_role_does_not_depend_on_where_the_circuit_was_compiled(fez):
    logical = measured(5, (0, 1), (1, 2), (1, 3), (3, 4))
    logical.data.pop()  # one qubit is not read
    here, there = (
        Occupation.of(*Compiler(fez, tuple(qubits)).compile([logical]), fez)
        for qubits in (range(60), range(100, 156))
    )
    assert not set(here.qubits) & set(there.qubits)
    assert (here.footprint, here.operations) == (there.footprint, there.operations)


def test_a_circuit_takes_the_qubits_of_its_peer_whatever_its_cnots(fez):
    compiler, star = Compiler(fez), measured(4, (0, 1), (0, 2), (0, 3))
    peers = compiler.compile([probe(4)])
    assert qubits_of(*compiler.compile([star])) != qubits_of(*peers)
    assert qubits_of(*compiler.compile([star], peers)) == qubits_of(*peers)
