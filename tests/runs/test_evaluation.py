import math

import pytest
from qiskit import QuantumCircuit

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from tests.cli.invoke import invoke, invoke_json
from tests.oracle import qiskit_loss
from tests.problems import problem


@pytest.fixture
def half_trained(tmp_path):
    data = problem(rank=2, samples=2)
    return qnfl.train(data, for_device=True, max_iterations=2, seed=1, out=tmp_path / "run")


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
def test_one_job_measures_the_exact_loss(half_trained, overlap):
    measured = qnfl.evaluate(half_trained, "aer_shots", overlap=overlap, seed=1)
    exact = qiskit_loss(half_trained.data, half_trained.circuit)
    assert 0.05 < exact < 0.95
    assert measured.exact_loss == pytest.approx(exact, abs=1e-10)
    assert measured.loss == pytest.approx(exact, abs=4 * measured.stderr)
    assert (measured.jobs, measured.shots, measured.noise_floor) == (1, 2 * 4096, 0)


@pytest.mark.parametrize("backend", ["exact", "aer_statevector"])
def test_backends_without_shots_compute_it(half_trained, backend):
    measured = qnfl.evaluate(half_trained.folder, backend)
    assert measured.loss == pytest.approx(half_trained.loss, abs=1e-10)
    assert (measured.stderr, measured.shots) == (0, 0)


def one_cnot():
    circuit = QuantumCircuit(2)
    circuit.u(0.3, 0.5, 0.9, 0)
    circuit.cx(0, 1)
    return circuit


@pytest.mark.parametrize("target", [qnfl.random_target(2, 5), one_cnot()], ids=["haar", "short"])
def test_the_floor_is_what_a_perfect_circuit_reads_whatever_circuit_is_measured(target):
    data = qnfl.random_training_set(target, samples=1, rank=4, amplitudes="equal", seed=1)
    perfect, poor = (
        qnfl.evaluate(
            qnfl.train(data, for_device=True, max_iterations=steps, seed=1),
            "fake_fez",
            shots=200_000,
            seed=steps,
        )
        for steps in (500, 0)
    )
    assert perfect.loss > 0.05
    assert poor.loss > perfect.loss + 0.3
    assert poor.noise_floor == pytest.approx(perfect.loss, abs=0.007)
    assert poor.jobs == 1


def test_repeating_it_returns_the_stored_result_and_again_adds_one(half_trained):
    command = ["evaluate", half_trained.folder, "--backend", "fake_fez"]
    first = invoke_json(*command)
    assert invoke_json(*command) == first
    second = invoke_json(*command, "--again")
    assert second["seed"] != first["seed"]
    assert invoke_json(*command) == second
    assert len(list(half_trained.folder.glob("evaluations/**/run.json"))) == 2
    assert qnfl.load_result(half_trained.folder).loss == half_trained.loss


def test_again_has_fresh_noise_under_one_seed(half_trained):
    losses = {qnfl.evaluate(half_trained, "aer_shots", seed=1, again=True).loss for _ in range(3)}
    assert len(losses) == 3


def test_a_run_that_went_on_is_measured_anew(half_trained):
    before = qnfl.evaluate(half_trained.folder, "aer_shots")
    qnfl.train(half_trained.data, for_device=True, out=half_trained.folder)
    assert qnfl.evaluate(half_trained.folder, "aer_shots").loss < 0.01 < before.loss


def test_an_unsaved_result_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert qnfl.evaluate(qnfl.train(problem(), seed=1), "aer_shots").folder is None
    assert not list(tmp_path.iterdir())


def test_the_table_shows_the_four_figures(half_trained):
    status, table, _ = invoke("evaluate", half_trained.folder, "--backend", "fake_fez")
    assert status == 0
    for text in ("measured loss", "±", "noise floor", f"exact loss     {half_trained.loss:.4f}"):
        assert text in table


def test_a_dissipative_network_is_measured_beside_its_baseline(tmp_path):
    data = problem(qubits=1, rank=1, samples=3)
    fit = dqnn.train(data.inputs, data.outputs, (1, 1), seed=1, max_iterations=1, out=tmp_path)
    measured = invoke_json("evaluate", tmp_path, "--backend", "aer_shots", "--seed", 1)
    assert measured["cost"] == pytest.approx(fit.cost, abs=4 * measured["stderr"])
    assert math.isclose(measured["exact_loss"], 1 - fit.cost)
    assert (measured["baseline"], measured["jobs"]) == (fit.baseline, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "--backend"),
        (["nowhere", "--backend", "aer_shots"], "is no folder"),
        (["run", "--backend", "aer_shots", "--shots", "0"], "shots must be at least 1"),
        (["run", "--backend", "aer_shots", "--out", "run"], "different work"),
    ],
)
def test_bad_input_is_named(half_trained, monkeypatch, arguments, message):
    monkeypatch.chdir(half_trained.folder.parent)
    status, _, error = invoke("evaluate", *arguments)
    assert status == 2
    assert message in error
    assert qnfl.load_result("run").loss == half_trained.loss
