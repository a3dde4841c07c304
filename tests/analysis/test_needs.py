"""What a given ansatz needs, against finite differences of Qiskit's matrices and the true risk."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.quantum_info import Operator, Statevector

import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke_json
from tests.problems import (
    full_data,
    heisenberg_ansatz,
    problem,
    tangled_circuit,
    with_noise,
    within_reach,
)

ANSATZES = {
    "u3": qnfl.u3_cnot_ansatz(3, 3, "line"),
    "su2": efficient_su2(3, reps=2),
    "real": real_amplitudes(3, reps=4),
    "heisenberg": heisenberg_ansatz(3, 3),
    "tangled": tangled_circuit(3, 5),
}


def directions_by_differences(ansatz, data):
    """The rank with which the outputs' projectors move."""

    def projectors(angles):
        unitary = Operator(ansatz.assign_parameters(angles))
        states = [each.evolve(unitary, range(ansatz.num_qubits)).data for each in data.inputs]
        return np.concatenate([np.outer(each, each.conj()).ravel() for each in states]).view(float)

    at = np.random.default_rng(3).uniform(0, 2 * np.pi, ansatz.num_parameters)
    moves = [(projectors(at + h) - projectors(at - h)) / 2e-5 for h in 1e-5 * np.eye(len(at))]
    return np.linalg.matrix_rank(np.array(moves), 1e-6)


@pytest.mark.parametrize("name", ANSATZES)
@pytest.mark.parametrize(
    ("samples", "rank", "structure"),
    [(1, 1, "random"), (1, 2, "random"), (2, 1, "orthogonal"), (2, 1, "product"), (1, 8, "random")],
)
def test_directions_are_the_rank_of_the_outputs_motion(name, samples, rank, structure):
    data = problem(3, rank, samples, seed=4, amplitudes="random", structure=structure)
    report = qnfl.analyze(data, ANSATZES[name])
    assert report.fixed_directions == directions_by_differences(ANSATZES[name], data)
    assert rank < 8 or report.fixed_directions == report.ansatz_directions


@pytest.mark.parametrize("name", ["u3", "su2", "heisenberg"])
def test_samples_needed_is_the_fewest_that_fix_every_direction(name):
    ansatz, data = ANSATZES[name], problem(3, 1, 6)
    needed = qnfl.analyze(data[:1], ansatz).samples_needed
    assert needed == qnfl.analyze(data, ansatz).samples_needed
    whole = directions_by_differences(ansatz, full_data(3))
    assert directions_by_differences(ansatz, data[:needed]) == whole
    assert needed == 1 or directions_by_differences(ansatz, data[: needed - 1]) < whole


def test_a_converged_run_warns_exactly_when_its_risk_is_high():
    ansatz = ANSATZES["u3"]
    data = qnfl.random_training_set(within_reach(ansatz, 1), 3, seed=1)
    few, enough = (qnfl.train(part, ansatz, seed=1) for part in (data[:1], data))
    assert few.converged
    assert few.risk > 0.1
    assert "not enough for this ansatz" in few.advice[0]
    assert few.advice[0] in few.as_dict()["advice"]
    assert enough.converged
    assert enough.risk < 1e-4 < enough.bound
    assert not enough.advice
    assert not enough.bound_applies
    assert "does not apply" in str(enough)
    assert "expected risk" not in str(enough)


def test_one_spin_sector_traps_the_data_and_the_remedy_frees_them():
    ansatz, rng = heisenberg_ansatz(4, 4), np.random.default_rng(0)
    target, inputs = within_reach(ansatz, 0), np.zeros((6, 16), complex)
    inputs[:, [1, 2, 4, 8]] = rng.normal(size=(6, 4, 2)) @ [1, 1j]
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    trapped = qnfl.TrainingSet.from_target(target, inputs)
    report = qnfl.analyze(trapped, ansatz)
    assert report.fixed_directions == directions_by_differences(ansatz, trapped)
    assert report.fixed_directions < report.ansatz_directions
    assert report.samples_needed is None
    assert "a symmetry traps them" in report.conclusion
    assert "Adding 1 random sample" in report.advice[0]
    more = np.vstack([inputs, problem(4, 1, 1).inputs[0].data])
    freed = qnfl.analyze(qnfl.TrainingSet.from_target(target, more), ansatz)
    assert freed.fixed_directions == freed.ansatz_directions


def test_an_angle_that_only_turns_the_phase_or_repeats_another_is_no_direction():
    a, b, c = map(Parameter, "abc")
    ansatz = QuantumCircuit(1, global_phase=c)
    ansatz.rz(1e-4 * a, 0)
    ansatz.rz(b, 0)
    assert qnfl.analyze(full_data(1), ansatz).ansatz_directions == 1
    on_its_axis = qnfl.TrainingSet.from_target(np.eye(2), [Statevector.from_label("0")])
    assert qnfl.analyze(on_its_axis, ansatz).fixed_directions == 0


def test_an_ansatz_that_reaches_everything_needs_what_the_bound_says():
    report = qnfl.analyze(problem(2, 1, 2), layers=8)
    assert (report.ansatz_directions, report.samples_needed) == (15, 4)
    assert report.bound_applies
    assert str(report).startswith(report.conclusion)


def test_noisy_pairs_are_never_called_enough():
    data = problem(2, 1, 12)
    text = str(qnfl.analyze(with_noise(data)))
    assert text.startswith("No unitary fits")
    assert "enough" not in text


def test_the_command_takes_an_ansatz_or_layers(tmp_path):
    (tmp_path / "own.qasm").write_text(qasm3.dumps(ANSATZES["u3"]))
    own = invoke_json("analyze", "--qubits", 3, "--samples", 2, "--ansatz", tmp_path / "own.qasm")
    built = invoke_json(
        "analyze", "--qubits", 3, "--samples", 2, "--layers", 3, "--topology", "line"
    )
    for report in (own, built):
        figures = [report[key] for key in ("fixed_directions", "samples_needed", "bound_applies")]
        assert figures == [23, 2, False]


def test_an_ansatz_too_large_to_analyse_is_refused():
    with pytest.raises(qnfl.InputError, match="too large to analyse"):
        qnfl.analyze(problem(10, 1, 1), layers=1000)


def qaoa(qubits, rounds):
    circuit, angles = QuantumCircuit(qubits), iter(ParameterVector("t", 2 * rounds))
    for coupling, field in zip(angles, angles, strict=True):
        circuit.rzz(coupling, range(qubits - 1), range(1, qubits))
        circuit.rx(field, range(qubits))
    return circuit


@pytest.mark.parametrize(
    ("ansatz", "inputs", "doubt"),
    [
        (real_amplitudes(3, reps=2), np.eye(8), "8 orthogonal clusters"),
        (qaoa(3, 2), [np.ones(8) / 8**0.5], "sectors of a symmetry"),
    ],
)
def test_open_signs_are_named_and_one_random_sample_settles_them(ansatz, inputs, doubt):
    def runs(inputs):
        data = qnfl.TrainingSet.from_target(within_reach(ansatz, 0), inputs)
        return [qnfl.train(data, ansatz, seed=seed) for seed in range(8)]

    wrong = next(run for run in runs(inputs) if run.converged and run.risk > 0.1)
    assert wrong.report.fixed_directions == wrong.report.ansatz_directions
    assert doubt in wrong.advice[0]
    assert "Adding 1 random sample" in wrong.advice[1]
    for run in runs([*inputs, problem(3, 1, 1).inputs[0].data]):
        assert run.risk < 1e-4
        assert not run.advice


@pytest.mark.parametrize("structure", ["random", "product"])
@pytest.mark.parametrize("ansatz", [qaoa(7, 1), heisenberg_ansatz(6, 1), efficient_su2(5, reps=0)])
def test_random_inputs_are_never_taken_for_a_sector(ansatz, structure):
    for seed in range(4):
        data = problem(ansatz.num_qubits, 1, 2, seed, structure=structure)
        assert qnfl.analyze(data, ansatz).conclusion.startswith("These data are enough")
