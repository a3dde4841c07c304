import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import CCXGate, QFTGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, process_fidelity, random_unitary
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit.transpiler.passes import UnitarySynthesis

from tests.oracle import cnots

QUICK = {"effort": 0.4}


def holding(matrix, qubits, width):
    circuit = QuantumCircuit(width, global_phase=0.3)
    circuit.unitary(Operator(matrix), qubits)
    return circuit


def by_plugin(circuit, config=QUICK, **options):
    return transpile(
        circuit,
        unitary_synthesis_method="qnfl",
        unitary_synthesis_plugin_config=config,
        seed_transpiler=1,
        **options,
    )


@pytest.mark.parametrize("level", [0, 2])
def test_a_toffoli_matrix_takes_six_cnots_and_keeps_its_phase(level):
    circuit = holding(CCXGate(), [2, 0, 1], 3)
    made = by_plugin(circuit, basis_gates=["rz", "sx", "cz"], optimization_level=level)
    assert cnots(made) == 6
    assert made.count_ops().keys() <= {"rz", "sx", "cz"}
    assert Operator(made) == Operator(circuit)


def test_qubits_that_are_no_neighbours_before_layout_need_no_swaps():
    circuit = holding(random_unitary(8, seed=1), [4, 0, 2], 5)
    device = GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), seed=1)
    made = by_plugin(circuit, {"effort": 0.01}, backend=device)
    assert cnots(made) == 14
    assert Operator.from_circuit(made).equiv(circuit)


def test_the_pass_alone_keeps_to_the_edges_and_their_directions():
    circuit, arrows = holding(QFTGate(3), [1, 3, 2], 4), [(0, 1), (2, 1), (2, 3)]
    basis = ["rz", "sx", "x", "ecr"]
    made = UnitarySynthesis(basis, 1.0, CouplingMap(arrows), method="qnfl", plugin_config=QUICK)(
        circuit
    )
    used = {tuple(made.find_bit(q).index for q in s.qubits) for s in made.get_instructions("ecr")}
    assert used == {(2, 1), (2, 3)}
    assert made.count_ops().keys() <= set(basis)
    assert Operator(made) == Operator(circuit)


@pytest.mark.parametrize(
    ("degree", "gate_error", "count"),
    [(1.0, 0.01, 4), (0.99, 0, 2), (None, 0.01, 2), (None, 1e-5, 4)],
)
def test_a_faint_rotation_goes_where_its_gates_would_cost_more(degree, gate_error, count):
    source = QuantumCircuit(3)
    source.rzz(1.0, 0, 1)
    source.rxx(0.05, 1, 2)
    device = GenericBackendV2(3, coupling_map=CouplingMap.from_line(3), seed=1).target
    for edge in device["cx"]:
        device.update_instruction_properties("cx", edge, InstructionProperties(error=gate_error))
    circuit = holding(source, range(3), 3)
    made = by_plugin(circuit, target=device, approximation_degree=degree, optimization_level=0)
    assert cnots(made) == count
    lost = 1 - process_fidelity(Operator(made), Operator(source))
    assert lost == pytest.approx(np.sin(0.025) ** 2 * (count == 2), abs=1e-6)


def test_an_unknown_key_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'seconds'"):
        by_plugin(holding(CCXGate(), range(3), 3), {"second": 1}, basis_gates=["u", "cx"])
