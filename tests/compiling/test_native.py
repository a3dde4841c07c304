import math

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import random_unitary
from qiskit.transpiler import CouplingMap, InstructionProperties, Target

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.compiling.native import (
    binding_rows,
    check_fits_device,
    circuit_cost,
    compile_circuits,
)
from qnfl_qiskit.compiling.samples import floor_pair, loss_circuit, sample_pairs
from qnfl_qiskit.data.generators import STRUCTURES
from tests.oracle import cnots, exact_fidelities, noiseless_fidelity
from tests.problems import schmidt_state


def compiled_loss(data, ansatz, overlap, target):
    pairs = sample_pairs(data, fit=target is not None)
    return compile_circuits(
        [loss_circuit(pair, ansatz, OVERLAP_TESTS[overlap]) for pair in pairs], target
    )


def assert_exact(data, ansatz, overlap, target, angles=None):
    if angles is None:
        angles = np.random.default_rng(4).uniform(0, 2 * np.pi, ansatz.num_parameters)
    found = []
    for circuit in compiled_loss(data, ansatz, overlap, target):
        (row,) = binding_rows(circuit, ansatz.parameters, angles)
        found.append(noiseless_fidelity(circuit.assign_parameters(row), overlap))
    exact = exact_fidelities(data, ansatz.assign_parameters(angles))
    np.testing.assert_allclose(found, exact, rtol=0, atol=1e-6)


def line_device(qubits):
    return GenericBackendV2(qubits, coupling_map=CouplingMap.from_line(qubits), seed=2).target


def used_qubits(circuit):
    return {circuit.find_bit(qubit).index for step in circuit.data for qubit in step.qubits}


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
@pytest.mark.parametrize(
    ("structure", "rank"),
    [
        (each, rank)
        for each in STRUCTURES
        for rank in {"product": [1], "mixed": []}.get(each, [1, 3, 4])
    ],
)
def test_compiled_fidelity_is_exact(overlap, structure, rank, small_device):
    samples = 1 if structure == "orthogonal" and rank > 1 else 2
    target = random_unitary(4, seed=rank)
    data = qnfl.random_training_set(target, samples, rank=rank, structure=structure, seed=rank)
    for device in (small_device, None):
        assert_exact(data, qnfl.u3_cnot_ansatz(2, 2), overlap, device)


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
@pytest.mark.parametrize(("qubits", "rank"), [(1, 1), (1, 2), (3, 3), (3, 8)])
def test_other_sizes_with_a_ring_on_an_ibm_model(overlap, qubits, rank, fez):
    data = qnfl.random_training_set(random_unitary(2**qubits, seed=1), 1, rank=rank, seed=1)
    assert_exact(data, qnfl.u3_cnot_ansatz(qubits, 2, "ring"), overlap, fez)


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
def test_tiny_and_nearly_equal_amplitudes(overlap, small_device):
    spectra = [[1, 0.5, small] for small in (1e-3, 4.9e-4, 1e-6, 1e-8)]
    spectra += [1 + small * np.arange(4) for small in (1e-4, 1e-7, 1e-10, 1e-12)]
    states = [schmidt_state(each, 2, 2, seed) for seed, each in enumerate(spectra)]
    data = qnfl.TrainingSet.from_target(random_unitary(4, seed=2), states)
    assert_exact(data, qnfl.u3_cnot_ansatz(2, 2), overlap, small_device)


def test_a_users_ansatz_with_tiny_fixed_angles_and_shared_parameters(small_device):
    shared = Parameter("shared")
    ansatz = efficient_su2(3, reps=1)
    ansatz.rxx(3e-5, 0, 2)
    ansatz.cry(2 * shared, 2, 1)
    ansatz.rz(shared, 0)
    ansatz.unitary(random_unitary(4, seed=3), [2, 0])
    data = qnfl.random_training_set(random_unitary(8, seed=1), 1, rank=2, seed=1)
    for device in (small_device, None):
        assert_exact(data, ansatz, "compute-uncompute", device)


def test_halves_that_undo_each_other_are_both_kept(small_device):
    target = QuantumCircuit(2)
    target.cx(0, 1)
    data = qnfl.random_training_set(target, 1, rank=2, seed=1)
    (pair,) = sample_pairs(data)
    (circuit,) = compiled_loss(data, target, "compute-uncompute", small_device)
    assert cnots(circuit) >= cnots(pair.input_circuit) + 1 + cnots(pair.output_circuit)


@pytest.mark.parametrize(
    ("qubits", "rank", "layers", "limits"),
    [(2, 2, 3, (22, 10)), (2, 4, 3, (35, 14)), (3, 2, 8, (52, 32)), (3, 8, 8, (110, 58))],
)
def test_two_qubit_gate_counts(qubits, rank, layers, limits, fez):
    ansatz = qnfl.u3_cnot_ansatz(qubits, layers, "line")
    for seed in range(3):
        data = qnfl.random_training_set(qnfl.random_target(qubits, seed), 2, rank=rank, seed=seed)
        for overlap, limit in zip(["destructive-swap", "compute-uncompute"], limits, strict=True):
            assert max(map(cnots, compiled_loss(data, ansatz, overlap, fez))) <= limit


def test_samples_and_their_floors_share_good_qubits(fez):
    data = qnfl.random_training_set(random_unitary(4, seed=1), 2, rank=2, seed=1)
    ansatz, overlap = qnfl.u3_cnot_ansatz(2, 3, "line"), "destructive-swap"
    first, second = compiled_loss(data, ansatz, overlap, fez)
    pair = floor_pair(sample_pairs(data)[0], random_unitary(4, seed=2).data)
    (floor,) = compile_circuits([loss_circuit(pair, ansatz, OVERLAP_TESTS[overlap])], fez)
    assert used_qubits(first) == used_qubits(second) == used_qubits(floor)
    assert first.parameters == ansatz.parameters
    assert circuit_cost(first, fez).success > 0.85


def test_broken_and_poor_parts_are_avoided():
    device = line_device(10)
    device.update_instruction_properties("cx", (3, 2), InstructionProperties(error=1.0))
    for qubit in (3, 7):
        device.update_instruction_properties("measure", (qubit,), InstructionProperties(error=0.2))
    data = qnfl.random_training_set(random_unitary(4, seed=1), 1, rank=2, seed=1)
    ansatz = qnfl.u3_cnot_ansatz(2, 1)
    (circuit,) = compiled_loss(data, ansatz, "compute-uncompute", device)
    assert used_qubits(circuit) == {4, 5, 6}
    wide = qnfl.random_training_set(random_unitary(4, seed=1), 1, rank=4, seed=1)
    with pytest.warns(qnfl.Notice, match="faulty ones are used"):
        assert_exact(wide, ansatz, "destructive-swap", device)
    with pytest.raises(ValueError, match="needs 8 qubits, and the device has 5"):
        compiled_loss(wide, ansatz, "destructive-swap", line_device(5))


def test_a_device_with_both_one_way_cnots_and_ecr_gates():
    from qiskit_ibm_runtime.fake_provider import FakeCairoV2

    data = qnfl.random_training_set(random_unitary(4, seed=1), 1, rank=2, seed=1)
    assert_exact(data, qnfl.u3_cnot_ansatz(2, 2), "destructive-swap", FakeCairoV2().target)


def test_gates_that_the_device_lacks_are_refused():
    for gate, qubits in [("cx", (0, 2)), ("h", (1,))]:
        circuit = QuantumCircuit(3)
        getattr(circuit, gate)(*qubits)
        with pytest.raises(ValueError, match=f"no '{gate}' on qubits"):
            check_fits_device(circuit, line_device(3))


def test_cost_agrees_with_qiskit(small_device):
    data = qnfl.random_training_set(random_unitary(4, seed=1), 1, rank=1, seed=1)
    (circuit,) = compiled_loss(data, qnfl.u3_cnot_ansatz(2, 2), "ancilla-swap", small_device)
    cost = circuit_cost(circuit, small_device)
    errors = [
        small_device[step.name][tuple(circuit.find_bit(q).index for q in step.qubits)].error
        for step in circuit.data
    ]
    assert cost.success == pytest.approx(math.prod(1 - error for error in errors))
    assert cost.duration == pytest.approx(circuit.estimate_duration(small_device))
    assert cost.two_qubit_gates == circuit.count_ops()["ecr"]
    assert (cost.qubits, cost.depth) == (len(used_qubits(circuit)), circuit.depth())


def test_a_target_without_edges_or_size():
    data = qnfl.random_training_set(random_unitary(4, seed=1), 1, rank=2, seed=1)
    device = Target.from_configuration(["rz", "sx", "cz", "measure"])
    assert_exact(data, qnfl.u3_cnot_ansatz(2, 2), "ancilla-swap", device)
