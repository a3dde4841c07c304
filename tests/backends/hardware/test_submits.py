"""Submits that fail, and the jobs that they may have left."""

import math

import pytest
from urllib3 import HTTPConnectionPool
from urllib3.exceptions import MaxRetryError, NewConnectionError

from qnfl_qiskit.support.errors import InputError, RunError
from tests.backends.paid import one_job, spent_seconds
from tests.backends.stand_in import DROP


@pytest.mark.parametrize("status", [500, 502, 503, 504, 408])
def test_a_job_that_was_stored_before_a_fault_is_posted_once(ibm, tmp_path, status):
    ibm.seconds_per_job, ibm.queued_calls = 4, 0
    ibm.fault("submit", status, after=True, times=math.inf)
    assert one_job(tmp_path, max_qpu_seconds=5)[1].qpu_seconds == 4
    assert len(ibm.jobs) == 1


def test_an_unanswered_submit_counts_at_its_limit_until_its_job_turns_up(ibm, tmp_path):
    ibm.list_lag = math.inf
    ibm.fault("submit", 502, after=True)
    for _ in range(2):
        with pytest.raises(InputError, match=r"with 9.0 s spent.*1 submit without an answer"):
            one_job(tmp_path, max_qpu_seconds=9)
    ibm.drain()
    assert one_job(tmp_path, max_qpu_seconds=9)[1].qpu_seconds == spent_seconds(tmp_path) == 3
    assert len(ibm.jobs) == 1


def test_a_submit_that_found_no_connection_costs_nothing(ibm, tmp_path, monkeypatch):
    refusals, send = iter(range(5)), HTTPConnectionPool.urlopen

    def refuse(pool, method, url, **options):
        if (method, url) == ("POST", "/jobs") and next(refusals, None) is not None:
            raise MaxRetryError(pool, url, NewConnectionError(None, "refused"))
        return send(pool, method, url, **options)

    monkeypatch.setattr(HTTPConnectionPool, "urlopen", refuse)
    one_job(tmp_path)
    assert (list(refusals), spent_seconds(tmp_path)) == ([], 3)


@pytest.fixture
def doubled(ibm):
    """The first job is stored without an answer, and is listed only once the second is sent."""
    ibm.queued_polls, ibm.unlisted = 3, 5
    ibm.fault("submit", DROP, after=True)


def test_a_double_is_cancelled_when_it_turns_up(ibm, finish, doubled):
    finish()
    assert [job.status for job in ibm.jobs[:2]] == ["Completed", "Cancelled"]


def test_a_double_that_has_run_is_charged(ibm, tmp_path, doubled):
    ibm.queued_calls = 0
    _, runner = one_job(tmp_path)
    assert (runner.jobs, runner.qpu_seconds) == (1, 6.0)


def test_a_job_that_turns_up_late_stands_in_for_its_failed_double(ibm, tmp_path, doubled):
    ibm.list_lag, ibm.endings[1] = math.inf, "Failed"
    with pytest.raises(RunError, match="Calibration was lost"):
        one_job(tmp_path)
    ibm.drain()
    one_job(tmp_path, confirm=pytest.fail)
    assert len(ibm.jobs) == 2


def test_a_stored_job_is_found_although_the_list_lags(ibm, finish):
    ibm.fault("submit", DROP, after=True)
    ibm.unlisted = 3
    finish()
    assert len(ibm.jobs) == 3


def test_results_arrive_although_the_job_list_is_refused(ibm, finish, capsys):
    ibm.fault("list", 403, times=math.inf)
    finish()
    assert capsys.readouterr().err.count("could not be found or cancelled") == 1


def test_results_arrive_although_a_double_cannot_be_cancelled(ibm, tmp_path, capsys, doubled):
    ibm.fault("cancel", 400, times=math.inf)
    assert one_job(tmp_path)[1].jobs == 1
    assert ibm.jobs[0].request["tags"][0] in capsys.readouterr().err
