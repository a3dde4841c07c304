import numpy as np
import pytest
from qiskit.quantum_info import Operator

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.circuits.randomized import basis_angles, measured_in_bases
from qnfl_qiskit.circuits.tomography import Tomogram, axis_settings
from qnfl_qiskit.compiling.purification import prepare_purified
from qnfl_qiskit.training.setup import CircuitSetup
from tests.cli.invoke import invoke_json
from tests.oracle import half_squared_distances, outcome_probabilities
from tests.problems import densities, heisenberg_ansatz, mixed_problems, problem, within_reach

PROBLEMS = mixed_problems()
ANSATZ = qnfl.u3_cnot_ansatz(2, 2)
ANGLES = np.random.default_rng(1).uniform(0, 6, ANSATZ.num_parameters)


def tomogram_of(state, misread=np.eye(2)):  # noqa: B008
    """Counts in proportion to the exact probabilities."""
    circuit = measured_in_bases(prepare_purified(state, 4), basis_angles(2))
    rows = [outcome_probabilities(circuit.assign_parameters(row)) for row in axis_settings(2)]
    counts = np.ravel(np.array(rows) @ np.kron(misread, misread))
    return Tomogram.of([Counts(np.arange(18).repeat(4), np.tile(np.arange(4), 18), counts, 2)])


def test_exact_probabilities_give_the_state():
    (state,) = densities(1, 2, 1, rank=3)
    assert tomogram_of(state).states[0] == pytest.approx(state, abs=1e-9)


def test_a_lopsided_readout_gives_white_noise_no_direction():
    read = tomogram_of(np.eye(4) / 4, np.array([[1, 0], [0.06, 0.94]]))
    assert read.states[0] == pytest.approx(np.eye(4) / 4, abs=0.004)


@pytest.mark.parametrize("overlap", ["tomography", "destructive-swap", "ancilla-swap"])
@pytest.mark.parametrize("name", ["mixed inputs", "noise beside a reference"])
def test_the_measured_loss_is_the_distance(name, overlap):
    data = PROBLEMS[name][:2]
    wanted = half_squared_distances(data, ANSATZ.assign_parameters(ANGLES)).mean()
    loss = qnfl.FidelityLoss(data, ANSATZ, "aer_shots", overlap=overlap, shots=10_000, seed=1)
    estimate = loss.estimate(ANGLES)
    assert estimate.stderr < 0.01
    assert estimate.value == pytest.approx(wanted, abs=4 * estimate.stderr)


@pytest.mark.parametrize("overlap", ["tomography", "destructive-swap"])
@pytest.mark.parametrize("ansatz", [qnfl.u3_cnot_ansatz(2, 1), heisenberg_ansatz(2, 1)])
def test_the_measured_gradient(ansatz, overlap):
    data, angles = PROBLEMS["mixed inputs"][0], ANGLES[: ansatz.num_parameters]
    exact = qnfl.FidelityLoss(data, ansatz).value_and_gradient(angles)
    loss = qnfl.FidelityLoss(data, ansatz, "aer_shots", overlap=overlap, shots=20_000, seed=1)
    assert np.hstack(loss.value_and_gradient(angles)) == pytest.approx(np.hstack(exact), abs=0.03)


def test_errors_are_foreseen_and_estimated_and_the_loss_is_fair():
    options, found = {"backend": "aer_shots", "budget": 3000}, []
    for seed in range(10):
        data = problem(1, 2, 3, seed, [2, 1], structure="mixed", noise=0.2)
        result, setup = qnfl.train(data, seed=seed, **options), CircuitSetup(data, options)
        foreseen = setup.method.plan(setup.objective()).outlook(1).error
        off = (result.loss - data.loss_of(result.unitary)) / result.stderr
        found.append((result.risk * 3 / 2, result.fit_error, foreseen, off))
        assert (result.optimizer, result.jobs) == ("tomography", 1)
        assert not result.converged or result.risk < 0.03
    true, estimated, foreseen, off = np.mean(found, axis=0)
    assert [estimated, foreseen] == pytest.approx([true] * 2, rel=0.6)
    assert abs(off) < 1


def test_a_channel_is_fitted_down_to_the_least_risk():
    data = qnfl.random_training_set(PROBLEMS["a channel"].target, 1, 4, amplitudes="equal", seed=1)
    result = qnfl.train(data, backend="aer_shots", seed=1)
    assert result.converged
    assert result.least_risk < result.risk < result.least_risk + 0.01


def test_starved_shots_and_a_shallow_ansatz_are_told_apart(tmp_path):
    data = problem(2, 2, 4, structure="mixed")
    starved = qnfl.train(data, backend="aer_shots", budget=200, seed=1)
    shallow = qnfl.train(data, backend="aer_shots", layers=1, seed=1, out=tmp_path)
    assert (starved.converged, shallow.converged) == (False, False)
    assert min(starved.risk, shallow.risk) > 0.03
    assert "Raise the budget" in starved.remarks[0]
    assert "too shallow" in shallow.remarks[0]
    deeper = qnfl.refit(tmp_path, layers=5, seed=1)
    assert (deeper.converged, deeper.shots) == (True, 0)
    assert deeper.risk < 0.02


def test_a_larger_budget_buys_only_the_difference(ibm, tmp_path):
    data, options = problem(1, 2, noise=0.3), {"backend": "ibm", "confirm": bool, "out": tmp_path}
    first, second = (qnfl.train(data, budget=budget, seed=1, **options) for budget in (180, 3600))
    assert (len(ibm.paid_jobs), second.shots, second.counts.shots) == (2, 3600, 3600)
    assert second.fit_error < first.fit_error / 5
    assert qnfl.refit(tmp_path, seed=2).risk == pytest.approx(second.risk, abs=1e-4)


def test_a_small_ansatz_needs_few_shots():
    ansatz = heisenberg_ansatz(3, 1)
    data = qnfl.random_training_set(Operator(within_reach(ansatz, 1)), 2, noise=0.2, seed=1)
    result = qnfl.train(data, ansatz, "aer_shots", budget=1500, seed=1)
    assert result.converged
    assert result.risk < 0.01


@pytest.mark.parametrize(("steps", "converges"), [(None, True), (1, False)])
def test_a_loop_of_swap_tests_is_judged_by_its_true_error(steps, converges):
    data = problem(1, 2, 2, seed=2, amplitudes=[3, 1], structure="mixed")
    result = qnfl.train(data, backend="aer_shots", optimizer="nft", max_iterations=steps, seed=1)
    assert (result.converged, result.risk < 0.02) == (converges, converges)


@pytest.mark.parametrize("overlap", ["tomography", "destructive-swap"])
def test_a_perfect_circuit_reads_the_noise_floor_on_a_device(overlap):
    result = qnfl.train(problem(1, 1, 3, noise=0.3), seed=1)
    measured = qnfl.evaluate(result, "fake_fez", overlap=overlap, seed=1)
    bar = 3 * np.hypot(measured.stderr, measured.noise_floor_stderr)
    assert measured.loss == pytest.approx(measured.noise_floor, abs=bar)
    assert measured.exact_loss == pytest.approx(result.floor, abs=1e-6)


def test_transpiling_mixed_pairs(tmp_path):
    data = ("--qubits", 1, "--rank", 2, "--structure", "mixed", "--samples", 2, "--seed", 1)
    found = invoke_json("transpile", *data, "--backend", "aer_shots", "--out", tmp_path)
    assert [circuit["qubits"] for circuit in found["circuits"]] == [2, 2]
    assert (found["overlap"], found["training"]["jobs"]) == ("tomography", 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"optimizer": "likelihood"}, "does not work with mixed states"),
        ({"overlap": "randomized"}, "is for pure states"),
        ({"overlap": "compute-uncompute", "optimizer": "spsa"}, "Use destructive-swap"),
        ({"overlap": "tomography", "optimizer": "adam"}, "does not work with overlap tomography"),
        ({"overlap": "ancilla-swap", "optimizer": "tomography"}, "Leave overlap out"),
        ({"as_written": True}, "for pure states"),
        ({"budget": 10}, "at least 36 shots"),
    ],
)
def test_what_does_not_go_with_mixed_pairs(options, cause):
    with pytest.raises(qnfl.InputError, match=cause):
        qnfl.train(PROBLEMS["mixed inputs"], backend="aer_shots", **options)


def test_outputs_past_the_limit_are_refused():
    with pytest.raises(qnfl.InputError, match="up to 6 qubits"):
        qnfl.train(problem(4, 16, noise=0.1), backend="aer_shots")
