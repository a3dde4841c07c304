from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import DensityMatrix, partial_trace, random_quantum_channel

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from qnfl_qiskit.dqnn.comparisons import Preparations, SwapTests
from qnfl_qiskit.dqnn.pairs import as_pairs
from qnfl_qiskit.dqnn.swap_loop import SwapLoss
from qnfl_qiskit.dqnn.template import Template
from tests.backends.circuits import opened
from tests.cli.invoke import invoke, invoke_json
from tests.dqnn.reference import random_states, with_fresh_qubits
from tests.problems import densities

TRAINING, VALIDATION = dqnn.unitary_example(4, qubits=1, seed=1)
CHANNEL = random_quantum_channel(2, seed=1)


@pytest.mark.parametrize("widths", [(1, 2, 1), (2, 2)])
def test_the_parameterized_circuit_can_be_any_network(widths):
    template, network = Template(widths), dqnn.Network.random(widths, seed=1)
    angles, (state,) = template.coordinates(network), random_states(1, widths[0], 1, rank=2)
    circuit = template.circuit(ParameterVector("a", len(angles))).assign_parameters(angles)
    final = with_fresh_qubits(state, sum(widths)).evolve(circuit)
    made = partial_trace(final, range(sum(widths[:-1])))
    assert made.data == pytest.approx(network.output(state).data, abs=1e-4)
    assert template.network(angles).output(state) == DensityMatrix(made)


@pytest.mark.parametrize("backend", ["aer_statevector", "aer_shots"])
def test_the_cost_on_mixed_outputs_beside_a_reference_is_measured(backend):
    data = qnfl.TrainingSet.from_target(CHANNEL, densities(2, 2, 1, rank=2))
    fit = dqnn.train(data, widths=(1, 1), max_iterations=0, seed=1)
    measured = qnfl.evaluate(
        fit, backend, seed=1, **{"shots": 30_000} if "shots" in backend else {}
    )
    assert fit.loss > 0.03 > 6 * measured.stderr
    assert measured.loss == pytest.approx(fit.loss, abs=4 * measured.stderr + 1e-9)


@pytest.mark.parametrize("rank", [None, 2])
def test_the_shifted_swap_tests_give_the_gradient(rank):
    pairs = as_pairs(random_states(1, 1, 1), random_states(1, 1, 2, rank))
    loss = SwapLoss((1, 1), SwapTests(Preparations(pairs, fit=False), None))
    angles = np.random.default_rng(1).uniform(0, 6, loss.ansatz.num_parameters)

    def exact(x):
        return 1 - loss.network(x).cost(pairs)

    wanted = [(exact(angles + h) - exact(angles - h)) / 2e-5 for h in 1e-5 * np.eye(len(angles))]
    value, gradient = opened("aer_shots", 1).serve(lambda: loss.value_and_gradient(angles, 10_000))
    assert np.abs(wanted).max() > 0.1
    assert [value, *gradient] == pytest.approx([exact(angles), *wanted], abs=0.035)


def test_two_jobs_train_on_a_device_model(tmp_path):
    options = {"validation": VALIDATION, "backend": "fake_fez", "budget": 4000, "out": tmp_path}
    fit = dqnn.train(*TRAINING, (1, 1), **options, seed=1)
    assert (fit.jobs, fit.converged, fit.counts.shots) == (2, True, fit.shots)
    assert 3900 < fit.shots <= 4000
    assert fit.validation_cost > 0.99
    assert 0.9 < fit.measured_cost < fit.cost
    assert fit.validation_history[-1] == pytest.approx(fit.validation_cost)
    for again in (qnfl.load_result(tmp_path), dqnn.train(*TRAINING, (1, 1), **options)):
        assert again.as_dict() == fit.as_dict()
        assert again.counts.shots == fit.shots


def test_a_run_that_was_cut_short_goes_on_to_the_same_network(tmp_path):
    train = partial(dqnn.train, *TRAINING, (1, 1), backend="aer_shots", budget=1000, seed=1)
    assert train(out=tmp_path, callback=lambda step: step.step == 2).stop_reason == "callback"
    assert train(out=tmp_path).history == train().history


def test_it_learns_from_the_counts_so_few_shots_fail_and_say_so():
    data = qnfl.random_training_set(CHANNEL, 6, seed=1)
    few, many = (dqnn.train(data, backend="aer_shots", budget=b, seed=1) for b in (100, None))
    assert (few.converged, many.converged) == (False, True)
    assert many.risk < 0.002 < 0.01 < few.risk
    assert "Raise the budget" in repr(few)


@pytest.mark.parametrize("optimizer", ["spsa", "adam"])
def test_swap_tests_train_a_circuit_that_is_compiled_once(optimizer, monkeypatch):
    built, build = [], SwapLoss._build
    monkeypatch.setattr(SwapLoss, "_build", lambda loss: built.append(1) or build(loss))
    steps = {"spsa": 60, "adam": 12}[optimizer]
    options = {"backend": "aer_shots", "optimizer": optimizer, "max_iterations": steps}
    fit = dqnn.train([[0.6, 0.8j]], [[0.8, -0.6]], (1, 1), **options, seed=4)
    assert (fit.jobs, built) == (steps + 1, [1])
    assert fit.history[0] < 0.6 < 0.9 < fit.cost
    assert fit.measured_cost == pytest.approx(fit.cost, abs=4 * fit.measured_cost_stderr)
    assert fit.converged == (fit.cost > 0.99)


def test_a_paid_run_keeps_to_the_cap_and_is_paid_once(ibm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("dqnn", "--widths", "1-1", "--pairs", 3, "--train-on", "ibm", "--yes")
    assert invoke(*command, "--max-qpu-seconds", 0.1)[0] == 2
    assert not ibm.paid_jobs
    with monkeypatch.context() as patch:  # three unlucky pairs would leave the validation cost low
        patch.setattr("qnfl_qiskit.support.seeds.secrets", SimpleNamespace(randbits=lambda _: 1))
        first = invoke_json(*command)
    assert (first["jobs"], len(ibm.paid_jobs)) == (2, 2)
    assert first["cost"] > 0.95
    assert first["validation_cost"] > 0.95
    (next(tmp_path.glob("qnfl-runs/*/network.npz"))).unlink()
    assert invoke_json(*command)["cost"] == pytest.approx(first["cost"], abs=1e-9)
    assert len(ibm.paid_jobs) == 2


def test_a_paid_study_of_networks_and_noise_shares_its_jobs(ibm, inline, tmp_path):
    study = {"qubits": 1, "samples": 4, "widths": ["1-1", None], "noise": 0.1, "backend": "ibm"}
    study |= {"budget": 3000, "repetitions": 2, "seed": 1}
    result = qnfl.sweep(study, tmp_path, confirm=lambda plan: True)
    assert len(ibm.paid_jobs) <= 3
    assert all(trial["risk"] < 0.15 for trial in result.trials())
    assert all(
        result.replay(trial).risk == pytest.approx(trial["risk"]) for trial in result.trials()
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 20}, "at least 28 shots"),
        ({"overlap": "randomized"}, "overlap for a network"),
        ({"as_written": True}, "Leave as_written out"),
        ({"widths": (1, 5, 1)}, "may have 4 inputs"),
        ({"widths": (1, 4, 1), "optimizer": "spsa"}, "up to 3 inputs"),
    ],
)
def test_bad_options_on_shots(options, cause):
    with pytest.raises(qnfl.InputError, match=cause):
        dqnn.train(*TRAINING, backend="aer_shots", **options)
