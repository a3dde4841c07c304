"""Every fault must leave the same outcomes as an unbroken run, from the same three paid jobs."""

import itertools
import math
import threading

import numpy as np
import pytest

from qnfl_qiskit.backends import jobs as requests
from qnfl_qiskit.backends.hardware import courier, journal
from qnfl_qiskit.backends.hardware.ibm import calls as ibm_calls
from qnfl_qiskit.support.errors import InputError, RunError
from tests.backends.circuits import compiled, opened, probe, random_rows
from tests.backends.paid import one_job, spent_seconds, three_jobs
from tests.backends.stand_in import DROP


def test_a_run_killed_before_a_submit_after_one_and_while_polling(ibm, finish, tmp_path):
    kills = [("submit", False, 0, 0), ("submit", True, 1, 2), ("poll", False, 3, 3)]
    for route, after, skip, jobs in kills:
        ibm.fault(route, ibm.kill, after=after, skip=skip)
        process = ibm.spawn("-m", "tests.backends.paid", tmp_path)
        assert process.wait() < 0, process.stderr.read()
        assert len(ibm.jobs) == jobs
    finish()
    assert len(ibm.jobs) == 3


class Killed(BaseException):
    pass


def test_a_kill_before_or_after_any_write_to_the_journal(ibm, tmp_path, monkeypatch):
    expected, _ = one_job(tmp_path / "unbroken")
    moments = itertools.count()

    def mortal(write):
        def wrapped(*arguments):
            if next(moments) == fatal:
                raise Killed
            write(*arguments)
            if next(moments) == fatal:
                raise Killed

        return wrapped

    for name in ("write_json", "write_array"):
        monkeypatch.setattr(journal, name, mortal(getattr(journal, name)))
    for fatal in itertools.count():
        ibm.reset()
        moments = itertools.count()
        try:
            one_job(tmp_path / str(fatal))
            break
        except Killed:
            assert np.array_equal(one_job(tmp_path / str(fatal))[0], expected)
            assert len(ibm.jobs) == 1
    assert fatal >= 10


@pytest.mark.parametrize(
    ("route", "action", "options"),
    [
        ("submit", 429, {"skip": 1, "times": 3}),
        ("submit", 500, {"times": 2}),
        ("submit", DROP, {"skip": 1}),
        ("submit", DROP, {"skip": 1, "after": True}),
        ("poll", 429, {"skip": 1, "times": 3}),
        ("poll", DROP, {"skip": 2, "times": 15}),
        ("results", 503, {"times": 8}),
        ("list", 502, {"times": 8}),
        ("usage", 502, {"skip": 1, "times": 8}),
        ("token", 503, {}),
        ("usage", 502, {"skip": 2, "times": 40}),
        ("device", 502, {"skip": 3, "times": 20}),
        ("devices", 500, {"times": 20}),
    ],
)
def test_passing_faults_are_waited_out(ibm, finish, route, action, options):
    ibm.fault(route, action, **options)
    finish()
    assert len(ibm.jobs) == 3


@pytest.mark.parametrize("state", ["Cancelled - Ran too long", "Failed - No power", "Expired"])
def test_a_job_that_ends_in_a_new_state_has_failed(ibm, tmp_path, state):
    ibm.endings[0] = state
    with pytest.raises(RunError, match=f"{state.upper()}.*sends this one job again"):
        one_job(tmp_path)
    assert one_job(tmp_path)[1].qpu_seconds == 6


def test_a_new_state_is_not_taken_for_a_failure_while_it_may_give_results(ibm, tmp_path):
    ibm.endings[0], ibm.charges_are_final = "Completed with warnings", False
    with pytest.raises(RunError, match="WITH WARNINGS, which qnfl does not know"):
        one_job(tmp_path)
    ibm.charges_are_final = True
    assert one_job(tmp_path)[1].shots == 200
    assert len(ibm.jobs) == 1


def test_a_reply_that_never_comes_is_given_up(ibm, finish, monkeypatch):
    released = threading.Event()

    def hang():
        released.wait()
        return 404

    def shorten():
        monkeypatch.setattr(ibm_calls, "REPLY_SECONDS", 1.0)

    ibm.fault("submit", shorten, skip=2)
    ibm.fault("poll", hang, skip=4)
    try:
        finish()
    finally:
        released.set()


def test_a_lasting_outage_ends_the_run_and_the_next_one_goes_on(ibm, finish, tmp_path):
    ibm.fault("poll", 429, skip=2, times=math.inf)
    with pytest.raises(RunError, match=r"waiting did not help.*results so far are kept"):
        three_jobs(tmp_path)
    ibm.clear_faults()
    finish()


@pytest.mark.parametrize(
    ("ending", "message", "paid"),
    [("Failed", "Calibration was lost", 4), ("Cancelled", "was cancelled", 3)],
)
def test_a_failed_job_ends_the_run_and_only_that_job_is_sent_again(
    ibm, finish, tmp_path, ending, message, paid
):
    ibm.endings[1] = ending
    with pytest.raises(RunError, match=f"id job1.*{message}.*results so far are kept"):
        three_jobs(tmp_path)
    assert len(ibm.jobs) == 2
    finish(paid)
    assert len(ibm.jobs) == 4


def test_a_failed_job_without_results_is_still_seen_to_have_failed(ibm, tmp_path):
    ibm.endings[0] = "Failed"
    ibm.fault("results", 404)
    with pytest.raises(RunError, match="sends this one job again"):
        one_job(tmp_path)


@pytest.mark.parametrize(("status", "message"), [(409, "quota"), (400, "refused the request")])
def test_a_refused_submit_costs_nothing(ibm, finish, tmp_path, status, message):
    ibm.fault("submit", status, skip=1)
    with pytest.raises(RunError, match=f"{message}.*results so far are kept"):
        three_jobs(tmp_path)
    assert spent_seconds(tmp_path) == 3.0
    finish()


def test_ctrl_c_leaves_the_job_in_its_queue(ibm, finish, tmp_path, monkeypatch, capsys):
    def interrupt(seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(courier, "pause", interrupt)
        with pytest.raises(KeyboardInterrupt):
            three_jobs(tmp_path)
    assert "Job job0 keeps its place" in capsys.readouterr().err
    assert [job.status for job in ibm.jobs] == ["Queued"]
    ibm.queues["ibm_fez"] = 0  # no reason to change device halfway
    finish()
    assert {job.request["backend"] for job in ibm.jobs} == {"ibm_algiers"}


def test_a_finished_journal_replays_with_no_network_key_question_or_cap(
    ibm, finish, monkeypatch, capsys
):
    finish()
    ibm.calls.clear()
    capsys.readouterr()
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    finish(nudge=1e-9, confirm=lambda plan: False, max_qpu_seconds=0)
    assert not ibm.calls
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("change", [{"nudge": 1e-3}, {"shots": 101}])
def test_a_planned_run_that_departs_from_its_journal_is_refused(ibm, finish, tmp_path, change):
    finish()
    with pytest.raises(InputError, match=r"other circuits, angles or shots than job 1.*Nothing"):
        three_jobs(tmp_path, **change)
    finish()


def test_without_a_plan_new_angles_are_a_new_job_and_old_ones_are_replayed(ibm, tmp_path):
    first, _ = one_job(tmp_path)
    second, runner = one_job(tmp_path, rows=random_rows(2, seed=5))
    assert (runner.jobs, runner.qpu_seconds) == (1, 6.0)
    assert np.array_equal(one_job(tmp_path, rows=random_rows(2, seed=5))[0], second)
    assert np.array_equal(one_job(tmp_path)[0], first)
    assert len(ibm.jobs) == 2


def test_damaged_outcomes_are_named_and_can_be_fetched_again(ibm, finish, tmp_path):
    finish()
    file = tmp_path / "journal" / "job-0002-outcomes.npy"
    file.write_bytes(file.read_bytes()[:150])
    with pytest.raises(InputError, match=r"job-0002-outcomes.npy is missing or damaged"):
        three_jobs(tmp_path)
    file.unlink()
    finish()


@pytest.mark.parametrize("pattern", ["job-0001.json", "device.json", "*.qpy", "*1-angles.npy"])
def test_a_damaged_journal_sends_nothing(ibm, tmp_path, pattern):
    one_job(tmp_path)
    (file,) = (tmp_path / "journal").glob(pattern)
    file.write_bytes(file.read_bytes()[:60])
    with pytest.raises(InputError, match=f"{file.name} is missing or damaged"):
        one_job(tmp_path)
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize(
    ("pattern", "change", "library"),
    [
        ("*.qpy", lambda old: old[:6] + bytes([old[6] + 1]) + old[7:], "Qiskit"),
        ("job-0001.json", lambda old: b'{"new": 1,' + old[1:], "qnfl-qiskit"),
    ],
)
def test_a_journal_of_newer_software_asks_for_an_upgrade(ibm, tmp_path, pattern, change, library):
    one_job(tmp_path)
    (file,) = (tmp_path / "journal").glob(pattern)
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(InputError, match=f"Upgrade {library} "):
        one_job(tmp_path)


def test_a_job_that_is_unknown_for_a_moment_is_not_paid_for_again(ibm, finish, tmp_path):
    ibm.fault("poll", 404, times=4)
    ibm.fault("poll", 401, skip=6, times=math.inf)
    with pytest.raises(RunError, match="API key"):
        three_jobs(tmp_path)
    ibm.clear_faults()
    ibm.unlisted = 1
    ibm.fault("poll", 404)
    finish()


def test_a_job_that_stays_unknown_is_given_up(ibm, tmp_path):
    ibm.fault("poll", 404, times=math.inf)
    with pytest.raises(RunError, match=r"no longer known.*sends this one job again"):
        one_job(tmp_path)


def test_results_arrive_without_a_queue_length_or_a_charge(ibm, tmp_path):
    ibm.fault("submit", lambda: ibm.fault("device", 404, times=math.inf))
    ibm._metrics = lambda *_: {"usage": None}
    assert one_job(tmp_path)[1].qpu_seconds == pytest.approx(2.1, abs=0.05)


def test_a_split_call_that_is_repeated_after_a_failure_keeps_its_finished_job(
    ibm, tmp_path, monkeypatch
):
    monkeypatch.setattr(requests, "MAX_EXECUTIONS", 100)
    ibm.endings[1] = "Cancelled"
    with opened("ibm", folder=tmp_path) as runner:
        tasks = [(compiled(runner, probe())[0], random_rows(2))]
        with pytest.raises(RunError, match="cancelled"):
            runner.run(tasks, 100)
        runner.run(tasks, 100)
    assert (len(ibm.paid_jobs), runner.jobs, runner.shots) == (2, 2, 200)


def test_a_finished_job_is_fetched_after_its_device_has_been_retired(ibm, tmp_path):
    ibm.fault("results", 401, times=math.inf)
    with pytest.raises(RunError):
        one_job(tmp_path)
    ibm.clear_faults()
    del ibm.queues["ibm_algiers"]
    assert one_job(tmp_path)[1].shots == 200
    with pytest.raises(InputError, match="no device 'ibm_algiers'"):
        one_job(tmp_path, shots=50)
    assert len(ibm.jobs) == 1
