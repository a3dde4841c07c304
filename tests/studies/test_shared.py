"""Trials in shared jobs, side by side, by IBM's real client on the stand-in."""

import itertools
import json
import os
import signal

import numpy as np
import pytest
from qiskit import qpy
from qiskit_aer import AerSimulator

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.hardware import courier
from qnfl_qiskit.backends.packing import runner as packing
from qnfl_qiskit.methods.likelihood import method as likelihood
from qnfl_qiskit.studies.places import measured_chips
from tests.backends.execution import check_on_device
from tests.studies.helpers import stored, timeless

pytestmark = pytest.mark.usefixtures("inline")

STUDY = {"qubits": 1, "rank": 2, "amplitudes": "equal", "backend": "ibm", "seed": 3}
SMALL = {**STUDY, "overlap": "compute-uncompute", "budget": 2000, "repetitions": 2}


@pytest.fixture
def packed(monkeypatch):
    """Even a few shots are worth packing."""
    monkeypatch.setattr(packing, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(packing, "_LEAST_SHARE", 0)


def risks(result):
    return [trial["risk"] for trial in result.trials()]


def test_trials_side_by_side_each_learn_their_own_target(tmp_path, ibm):
    plans = []
    study = {**STUDY, "samples": [1, 2], "budget": 5000, "repetitions": 4}
    result = qnfl.sweep(study, tmp_path, confirm=lambda plan: not plans.append(plan))
    (plan,) = plans
    assert [check_on_device(job.request) for job in ibm.jobs] == [plan.side_by_side] * 2
    assert sum(job.shots for job in ibm.jobs) == pytest.approx(plan.shots, rel=0.1)
    assert plan.shots < 8 * 5000 / 3
    runs = list(map(result.replay, result.trials()))
    for own, other in itertools.permutations(runs, 2):
        assert own.risk < 0.005 < qnfl.risk(other.data.target, own.unitary)
        assert 4900 < own.shots <= 5000
    ((chip, noise),) = measured_chips(tmp_path)
    assert (chip.device, len(noise)) == ("ibm_algiers", plan.side_by_side)


@pytest.mark.parametrize(
    ("keys", "jobs"),
    [
        ({"optimizer": "spsa", "max_iterations": 2}, 3),
        ({"optimizer": ["nft", "adam"], "max_iterations": 2, "repetitions": 1}, 3),
    ],
)
def test_every_method_takes_the_jobs_of_one_trial_and_learns_as_it_would_alone(
    tmp_path, ibm, packed, keys, jobs
):
    study = {**STUDY, "repetitions": 2, "shots": 3000, **keys}
    result = qnfl.sweep({**study, "backend": ["ibm", "aer_shots"]}, tmp_path)
    assert len(ibm.jobs) == jobs
    assert max(check_on_device(job.request) for job in ibm.jobs) > 1
    alone, shared = np.reshape(risks(result), (2, -1))
    np.testing.assert_allclose(shared, alone, atol=0.05)


def test_a_study_that_was_cut_short_and_is_extended_pays_only_for_what_is_new(
    tmp_path, ibm, packed
):
    ibm.fault("submit", 400, skip=2)
    with pytest.raises(qnfl.RunError, match="kept in"):
        qnfl.sweep(SMALL, tmp_path)
    assert max(risks(qnfl.sweep({**SMALL, "repetitions": 3}, tmp_path))) < 0.02
    assert len(ibm.jobs) == 5
    first = timeless(tmp_path)
    assert {row["jobs"] for row in first} == {"3"}
    assert qnfl.sweep({**SMALL, "repetitions": 4}, tmp_path).ran == 1
    assert (len(ibm.jobs), timeless(tmp_path)[:3]) == (8, first)


def test_a_kill_at_any_write_repeats_no_job_and_changes_no_result(
    tmp_path, ibm, packed, monkeypatch
):
    class Killed(BaseException):
        pass

    def replace(*paths, usual=os.replace):
        """From the fatal write on nothing reaches the disk, as after a kill."""
        if next(writes_left) <= 0:
            raise Killed
        usual(*paths)

    study = {**STUDY, "budget": 2000, "repetitions": 2}
    ibm.queues, ibm.queued_polls = {"ibm_guadalupe": 0}, 0
    monkeypatch.setattr(courier, "pause", lambda seconds: None)
    monkeypatch.setattr(os, "replace", replace)
    writes_left = itertools.count(10**6, -1)
    unbroken = risks(qnfl.sweep(study, tmp_path / "unbroken"))
    writes = 10**6 - next(writes_left)
    stride = int(os.environ.get("QNFL_KILL_STRIDE", 21))  # each takes a second
    for fatal in range(stride - 1, writes, stride):
        ibm.reset()
        ibm.queues, ibm.queued_polls = {"ibm_guadalupe": 0}, 0
        writes_left = itertools.count(fatal, -1)
        with pytest.raises(Killed):
            qnfl.sweep(study, tmp_path / str(fatal))
        writes_left = itertools.count(10**6, -1)
        assert risks(qnfl.sweep(study, tmp_path / str(fatal))) == unbroken, fatal
        assert len(ibm.jobs) == 2, fatal


def test_a_process_that_is_killed_while_its_shared_job_waits_re_attaches(tmp_path, ibm):
    study = {**STUDY, "budget": 15_000, "repetitions": 3}
    (tmp_path / "study.yaml").write_text(str(study))
    ibm.fault("submit", ibm.kill, after=True)
    command = "-m qnfl_qiskit sweep study.yaml --out out --yes"
    assert ibm.spawn(*command.split(), cwd=tmp_path).wait() == -signal.SIGKILL
    ibm.queues["ibm_algiers"] = 99  # no longer the least busy
    assert max(risks(qnfl.sweep(study, tmp_path / "out"))) < 0.002
    assert [job.request["backend"] for job in ibm.jobs] == ["ibm_algiers"] * 2
    assert check_on_device(ibm.jobs[0].request) > 1


def test_a_trial_that_fails_after_its_job_leaves_the_others_to_end(tmp_path, ibm, monkeypatch):
    study, calls, fit = {**STUDY, "budget": 600, "repetitions": 3}, [], likelihood.fit_evidence

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise qnfl.RunError("The fit broke.")
        return fit(*arguments)

    monkeypatch.setattr(likelihood, "fit_evidence", fail_once)
    with pytest.raises(qnfl.RunError, match="repetition 0: The fit broke"):
        qnfl.sweep(study, tmp_path)
    assert (stored(tmp_path), len(ibm.jobs)) == (2, 2)
    assert qnfl.sweep(study, tmp_path).ran == 1
    assert len(ibm.jobs) == 3


def test_networks_and_tomography_share_jobs_too(tmp_path, ibm, packed):
    grids = [{"widths": "1-1", "samples": 4}, {"qubits": 1, "rank": 2, "optimizer": "tomography"}]
    study = {"backend": "ibm", "budget": 6000, "repetitions": 2, "seed": 1, "grids": grids}
    assert max(risks(qnfl.sweep(study, tmp_path))) < 0.05
    assert [check_on_device(job.request) > 1 for job in ibm.jobs] == [True, True]


def test_a_lab_gets_one_folder_of_circuits_for_all_trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "backends.yaml").write_text("lab: {type: files}")
    study = {**STUDY, "backend": "lab", "overlap": "randomized", "budget": 4000, "repetitions": 2}
    for _ in range(2):
        with pytest.raises(qnfl.RunError, match=r"counts\.json"):
            qnfl.sweep(study, "out", confirm=lambda plan: True)
    (job,) = tmp_path.glob("out/hardware/*/lab/job-*")
    with (job / "circuits.qpy").open("rb") as file:
        shots = json.loads((job / "job.json").read_text())["shots"]
        counts = AerSimulator().run(qpy.load(file), shots=shots).result().get_counts()
    (job / "counts.json").write_text(json.dumps(counts))
    assert max(risks(qnfl.sweep(study, "out"))) < 0.01
