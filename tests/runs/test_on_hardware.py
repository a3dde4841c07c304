"""Whole trainings and evaluations, by IBM's real client, on the stand-in server."""

import io
import json
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
from qiskit_machine_learning.optimizers import COBYLA

import qnfl_qiskit as qnfl
from qnfl_qiskit.methods.likelihood import method as likelihood
from tests.backends.stand_in import DROP, TOKEN, ibm  # noqa: F401
from tests.cli.invoke import invoke, invoke_json
from tests.problems import problem

TRAIN = shlex.split("train --qubits 2 --rank 4 --amplitudes equal --samples 1 --backend ibm")
SMALL = problem(qubits=1, rank=2)


@pytest.fixture(autouse=True)
def server(ibm, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    return ibm


def train(**options):
    return qnfl.train(SMALL, backend="ibm", progress=False, **{"seed": 1, **options})


def essence(result):
    """All that a result holds but where and how quickly it was made."""
    summary = result.as_dict() | {"seconds": None, "folder": None}
    return summary, result.history, result.parameters.tolist()


def test_the_command_trains_in_two_jobs_and_never_pays_twice(server, tmp_path):
    status, stdout, stderr = invoke(*TRAIN, "--yes", "--json")
    result = json.loads(stdout)
    assert status == 0
    assert result["risk"] < 0.01
    assert (result["jobs"], result["qpu_seconds"]) == (2, 6)
    assert result["shots"] == sum(job.shots for job in server.jobs) == 4800
    assert result["device"] == "ibm_algiers"
    assert "ibm_algiers" in repr(qnfl.load_result(result["folder"]))
    assert all(text in stderr for text in ("ibm_algiers", "4,800", result["folder"]))

    calls = server.calls.copy()
    assert invoke_json(*TRAIN, "--max-qpu-seconds", 5) == result
    assert server.calls == calls
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)
    assert TOKEN not in stdout + stderr


def test_a_run_that_is_killed_again_and_again_equals_an_unbroken_one(server, tmp_path):
    def killed(route, **when):
        server.fault(route, server.kill, **when)
        process = server.spawn("-m", "qnfl_qiskit", *TRAIN, "--yes", cwd=tmp_path)
        assert process.wait() == -signal.SIGKILL, process.stderr.read()

    killed("submit")
    (folder,) = tmp_path.glob("qnfl-runs/*")
    kept = {path.name.split("-")[0] for path in folder.rglob("*")}
    assert kept >= {"run.json", "data.npz", "ansatz.qpy", "device.json", "circuits", "job"}
    assert not server.jobs
    server.queues["ibm_algiers"] = 99  # no longer the least busy
    killed("submit", after=True)
    killed("poll", skip=3)
    assert len(server.jobs) == 2

    assert invoke_json(*TRAIN, "--yes")["folder"] == str(folder.relative_to(tmp_path))
    assert [job.request["backend"] for job in server.jobs] == ["ibm_algiers"] * 2
    resumed = qnfl.load_result(folder)
    server.reset()
    invoke_json(*TRAIN, "--yes", "--seed", resumed.seed, "--out", "unbroken")
    assert essence(resumed) == essence(qnfl.load_result("unbroken"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimizer": "spsa", "max_iterations": 2},
        {"optimizer": COBYLA(), "budget": 40, "shots": 12},
    ],
    ids=["likelihood", "spsa", "object"],
)
def test_a_failed_job_ends_the_run_and_only_that_job_is_sent_again(server, options):
    unbroken = train(out="unbroken", **options)
    server.reset()
    server.endings[1] = "Failed"
    with pytest.raises(qnfl.RunError, match="Calibration was lost"):
        train(**options)
    resumed = train(**options)
    assert len(server.jobs) == unbroken.jobs + 1
    assert (resumed.history, resumed.jobs) == (unbroken.history, unbroken.jobs)
    assert resumed.qpu_seconds == unbroken.qpu_seconds + 3


def test_passing_faults_change_nothing(server):
    unbroken = train(out="unbroken")
    server.reset()
    server.fault("submit", 429)
    server.fault("submit", 502, after=True)
    server.fault("submit", DROP, after=True, skip=1)
    server.fault("poll", DROP)
    assert essence(train()) == essence(unbroken)
    assert len(server.jobs) == 2


def test_ctrl_c_sends_nothing_more_and_the_same_call_goes_on(server):
    def interrupt(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(seed=None, callback=interrupt)
    assert len(server.jobs) == 1
    assert train(seed=None).risk < 0.01
    assert len(server.jobs) == 2


def test_a_resume_whose_fit_rounds_differently_still_finds_its_job(server, monkeypatch):
    server.fault("results", 401, skip=1, times=99)
    with pytest.raises((qnfl.RunError, qnfl.InputError)):
        train()
    server.clear_faults()
    fit = likelihood.fit_columns
    monkeypatch.setattr(likelihood, "fit_columns", lambda *given: (fit(*given)[0] + 1e-3, 0.0))
    assert train().jobs == len(server.jobs) == 2


def test_a_plan_past_the_cap_sends_nothing_and_leaves_the_folder_to_a_smaller_one(server):
    with pytest.raises(ValueError, match="max_qpu_seconds is 60"):
        train(optimizer="spsa", out="run")
    with pytest.raises(ValueError, match="max_qpu_seconds is 3"):
        train(max_qpu_seconds=3, out="run")
    with pytest.raises(ValueError, match="needs a budget"):
        train(optimizer=COBYLA(), out="run")
    assert not server.jobs
    assert train(out="run").jobs == 2


def test_every_command_takes_a_cap_in_shots(server, tmp_path):
    qnfl.train(SMALL, for_device=True, max_iterations=1, seed=1, out="run")
    (tmp_path / "study.yaml").write_text("{qubits: 1, backend: ibm, repetitions: 1}")
    commands = ["train --qubits 1", "evaluate run", "dqnn --widths 1-1 --max-iterations 1"]
    for command in [*(f"{each} --backend ibm" for each in commands), "sweep study.yaml --out out"]:
        status, _, stderr = invoke(*command.split(), "--yes", "--max-shots", 9)
        assert (status, "max_shots is 9." in stderr) == (2, True)
    assert not server.jobs


def test_a_twirled_training_sends_the_shots_that_it_shows(server, tmp_path):
    (tmp_path / "backends.yaml").write_text("ibm: {type: ibm, twirl_measurements: true}")
    quotes = []
    result = train(shots=997, budget=5000, confirm=lambda quote: not quotes.append(quote))
    sent = sum(job.shots for job in server.jobs)
    assert [quote.shots for quote in quotes] == [sent] == [result.shots] == [5 * 992]
    assert result.risk < 0.02


def test_results_of_the_first_release_name_their_device():
    folders = Path(__file__).parents[1] / "released" / "format-1"
    assert qnfl.load_result(folders / "paid" / "run").device == "ibm_algiers"
    assert qnfl.load_result(folders / "exact" / "run").device is None


def test_the_cap_spans_resumes(server):
    server.seconds_per_job = 9
    for _ in range(2):
        with pytest.raises(ValueError, match=r"9\.0 s spent"):
            train(max_qpu_seconds=10)
    assert len(server.jobs) == 1
    assert train(max_qpu_seconds=20).qpu_seconds == 18


@pytest.mark.parametrize(("answer", "jobs"), [("", 0), ("n\n", 0), ("y\n", 2)])
def test_the_command_asks_first(server, monkeypatch, answer, jobs):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    status, _, _ = invoke("train", "--qubits", 1, "--backend", "ibm")
    assert (status, len(server.jobs)) == (0 if jobs else 2, jobs)


def test_a_killed_evaluation_re_attaches_even_with_again(server, tmp_path):
    qnfl.train(SMALL, for_device=True, max_iterations=1, seed=1, out="run")
    command = ["evaluate", "run", "--backend", "ibm", "--yes", "--again"]
    first = invoke_json(*command)
    assert first["loss"] == pytest.approx(first["exact_loss"], abs=4 * first["stderr"])
    assert first["device"] == "ibm_algiers"
    assert (first["noise_floor"], first["shots"]) == (0, server.jobs[0].shots)

    server.fault("poll", server.kill)
    assert server.spawn("-m", "qnfl_qiskit", *command, cwd=tmp_path).wait() == -signal.SIGKILL
    second = invoke_json(*command)
    assert second["folder"] != first["folder"]
    assert invoke_json(*command[:-1], "--seed", 5) == second
    assert len(server.jobs) == 2


def test_a_loss_on_hardware_is_journalled_and_capped_across_objects(server):
    def new_loss():
        return qnfl.FidelityLoss(SMALL, backend="ibm", shots=500, max_qpu_seconds=8)

    angles = np.array([0.3, 1.1, 2.0])
    loss = new_loss()
    values = [loss(angles), loss(angles)]
    assert values[0] != values[1]
    with pytest.raises(ValueError, match="max_qpu_seconds"):
        loss(angles)
    loss = new_loss()  # as a notebook cell that is run again
    with loss:
        assert [loss(angles), loss(angles)] == values
        with pytest.raises(ValueError, match="max_qpu_seconds"):
            loss.value_and_gradient(angles)
    assert len(server.jobs) == 2
    assert (loss.folder / "data.npz").exists()
