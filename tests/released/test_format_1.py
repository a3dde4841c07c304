"""Folders of the first release open with the same numbers, and go on where they stopped."""

import json
import shutil
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from matplotlib.figure import Figure
from qiskit.quantum_info import Operator, Statevector

import qnfl_qiskit as qnfl
from tests.backends.stand_in import crn
from tests.cli.invoke import invoke_json
from tests.released import calls

FOLDERS = Path(__file__).parent / "format-1"
NUMBERS = json.loads(FOLDERS.with_suffix(".json").read_text())
PROBLEM = ("target", "inputs", "outputs")
# What no change of CPU or of rounding can move in work that is done anew.
SETTLED = ("seed", "expected_risk", "bound", "backend", "optimizer", "layers", "topology")


@pytest.fixture
def released(name, tmp_path, monkeypatch):
    """Work in a copy of the case's folder, and give the numbers of the release."""
    monkeypatch.chdir(shutil.copytree(FOLDERS / name, tmp_path / name))
    return NUMBERS[name]


@pytest.fixture
def service(ibm, released):
    """The stand-in, with the jobs that the release had sent it. They count as no submits."""
    for job in json.loads(Path("service.json").read_text()):
        request = Request(f"{ibm.url}/jobs", json.dumps(job).encode(), {"Service-CRN": crn("open")})
        build_opener(ProxyHandler({})).open(request).close()
    ibm.calls.clear()
    return ibm


def assert_same(found, pinned, keys=None, tolerance=1e-9):
    """Later versions may report more, but nothing less and nothing else."""
    for key in pinned.keys() & (keys or pinned):
        if key == "uncertainty":
            for row, pinned_row in zip(found[key], pinned[key], strict=True):
                assert_same(row, pinned_row)
        else:
            assert found[key] == pytest.approx(pinned[key], abs=tolerance), key


def files():
    paths = [path for path in Path().rglob("*") if path.is_file() and path.name != ".lock"]
    return {path: path.read_bytes() for path in paths}


def no_step(step):
    pytest.fail("Finished work was run again.")


@pytest.mark.parametrize("name", [*calls.FINISHED, *calls.CUT_SHORT])
def test_a_run_opens_with_the_same_numbers_and_is_left_as_it_was(name, released):
    before = files()
    result = qnfl.load_result("run")
    assert_same(calls.numbers_of(result), released["stored"])
    if not result.as_dict().get("shots"):
        assert qnfl.evaluate("run", "exact").loss == pytest.approx(result.loss, abs=1e-9)
    assert files() == before


@pytest.mark.parametrize("name", calls.FINISHED)
def test_repeating_a_finished_call_runs_nothing(name, released, ibm):
    before = files()
    assert_same(calls.numbers_of(calls.FINISHED[name](callback=no_step)), released["stored"])
    assert (files(), ibm.calls.total()) == (before, 0)


@pytest.mark.parametrize("name", calls.EVALUATIONS)
def test_repeating_an_evaluation_measures_nothing(name, released, ibm):
    before = files()
    measured = qnfl.evaluate("run", **calls.EVALUATIONS[name])
    assert_same(calls.numbers_of(measured), released["evaluation"])
    assert (files(), ibm.calls.total()) == (before, 0)


@pytest.mark.parametrize("name", ["exact-own-ansatz"])
def test_a_run_keeps_its_circuits(name, released):
    result = qnfl.load_result("run")
    assert Operator(result.data.target_circuit) == Operator(calls.target_circuit())
    assert Operator(result.circuit) == Operator(
        calls.own_ansatz().assign_parameters(released["stored"]["angles"])
    )


@pytest.mark.parametrize("name", ["training-set"])
def test_a_training_set_keeps_its_states_and_circuits(name, released):
    data = qnfl.TrainingSet.load("pairs.npz")
    assert_same(calls.problem_of(data), released["stored"])
    assert Statevector(data.input_circuits[0]) == data.inputs[0]


@pytest.mark.parametrize("name", ["aer-shots", "network"])
def test_a_figure_shows_the_stored_history(name, released):
    result, ax = qnfl.load_result("run"), Figure().subplots()
    if name == "network":
        qnfl.plots.plot_cost(result, ax, log=False)
    else:
        qnfl.plots.plot_loss(result, ax)
    assert ax.lines[0].get_ydata() == pytest.approx(released["stored"]["history"])


@pytest.mark.parametrize("name", calls.CUT_SHORT)
def test_a_run_that_was_cut_short_goes_on(name, released):
    steps = []
    result = calls.CUT_SHORT[name](callback=lambda now: steps.append(now.step))
    found, stored, unbroken = calls.numbers_of(result), released["stored"], released["unbroken"]
    assert_same(found, unbroken, [*SETTLED, *PROBLEM, "converged", "shots"])
    assert_same(found, unbroken, ["risk", "cost"], 0.01 if "shots" in name else 1e-4)
    if "shots" not in name:  # a simulator's shots are free, and are drawn again
        assert min(steps) >= len(stored["history"]) - 1 > 0
        assert result.history[: len(stored["history"])] == pytest.approx(stored["history"])
    assert qnfl.load_result("run").history == pytest.approx(result.history)


@pytest.mark.parametrize("name", [*calls.PAID_CUT_SHORT, *calls.KILLED_COMMANDS])
def test_a_paid_run_finds_its_folder_and_pays_only_for_the_rest(name, released, service):
    (folder,) = Path("qnfl-runs").iterdir()
    sent = len(service.jobs)
    if name in calls.KILLED_COMMANDS:
        invoke_json(*calls.KILLED_COMMANDS[name])
    else:
        calls.PAID_CUT_SHORT[name]()
    assert list(Path("qnfl-runs").iterdir()) == [folder]
    found, unbroken = calls.numbers_of(qnfl.load_result(folder)), released["unbroken"]
    assert service.calls["submit"] == unbroken["jobs"] - sent
    assert service.calls["cancel"] == 0
    assert_same(found, unbroken, [*SETTLED, *PROBLEM, "jobs", "shots", "qpu_seconds"])
    assert found["history"][:sent] == pytest.approx(unbroken["history"][:sent])
    assert (found["optimizer"] == "spsa") == ("spsa" in name)
    if unbroken["optimizer"] == "likelihood":
        assert found["risk"] < 0.01


@pytest.mark.parametrize("name", ["paid-loss"])
def test_a_paid_loss_replays_its_values_and_pays_only_for_a_new_one(name, released, service):
    assert calls.paid_losses(3)[:2] == pytest.approx(released["stored"])
    assert service.calls["submit"] == 1


def check_study(name, released):
    """Finish the study: stored trials stay, and the others meet the problems that they had."""
    study = calls.sweep(name)
    stored, unbroken = released["stored"], released["unbroken"]
    assert study.ran == len(unbroken) - len(stored) > 0
    trials = {trial["seed"]: trial for trial in study.trials()}
    assert sum(row["trials"] for row in study.summary) == len(trials) == len(unbroken)
    for pinned in stored:
        assert_same(trials[pinned["seed"]], pinned)
        assert study.replay(trials[pinned["seed"]]).risk == pytest.approx(
            pinned["risk"], abs=0.01 if pinned["total_shots"] else 1e-3
        )
    for pinned in unbroken:
        trial = trials[pinned["seed"]]
        assert_same(trial, pinned, [*SETTLED, "repetition", "total_shots", "jobs"])
        assert_same(calls.problem_of(study.replay(trial).data), pinned, PROBLEM)
    assert calls.sweep(name).ran == 0


@pytest.mark.parametrize("name", ["study", "study-of-a-circuit"])
def test_a_study_runs_only_its_missing_trials(name, released, inline):
    check_study(name, released)


@pytest.mark.parametrize("name", ["paid-study"])
def test_a_paid_study_sends_only_its_missing_jobs(name, released, service, inline):
    missing = sum(trial["jobs"] for trial in released["unbroken"]) - len(service.jobs)
    check_study(name, released)
    assert service.calls["submit"] == missing == 3


@pytest.mark.parametrize("name", ["study-of-a-circuit"])
def test_a_half_finished_study_is_drawn_and_left_as_it_was(name, released):
    before = files()
    figures = {Path(path) for path in invoke_json("plot", "study")["figures"]}
    assert figures
    assert {path: kept for path, kept in files().items() if path not in figures} == before
