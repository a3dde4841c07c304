"""Studies on the stand-in for IBM's service."""

import io
import json
import math

import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.studies import paid as paid_module
from tests.backends.paid import spent_seconds
from tests.backends.stand_in import TOKEN
from tests.cli.invoke import invoke
from tests.studies.helpers import stored

pytestmark = pytest.mark.usefixtures("inline")

STUDY = {"qubits": 1, "rank": 2, "backend": "ibm", "budget": 600, "repetitions": 3, "seed": 2}


class Asked(list):
    def __call__(self, plan):
        self.append(plan)
        return True


def test_one_plan_covers_all_paid_trials_and_nothing_is_sent_twice(tmp_path, ibm, inline, capsys):
    study, asked = {**STUDY, "backend": ["exact", "ibm"]}, Asked()
    result = qnfl.sweep(study, tmp_path, confirm=asked)
    (plan,) = asked
    assert capsys.readouterr().err.count("Plan for a real device") == 1
    paid = [trial for trial in result.trials() if trial["backend"] == "ibm"]
    assert {plan.jobs, len(ibm.paid_jobs)} == {trial["jobs"] for trial in paid} == {2}
    assert sum(trial["qpu_seconds"] for trial in paid) == pytest.approx(6)
    assert sum(trial["total_shots"] for trial in paid) == plan.shots == 1800
    assert sum(job.shots for job in ibm.jobs) == 1800
    assert plan.expected_risk == 0 < plan.expected_error
    assert {trial.point["backend"] for batch in inline.batches for trial in batch} == {"exact"}

    calls = ibm.calls.total()
    assert qnfl.sweep(study, tmp_path, confirm=asked).ran == 0
    assert result.replay(paid[1]).risk == pytest.approx(paid[1]["risk"])
    assert (len(asked), ibm.calls.total()) == (1, calls)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in files)


def test_nothing_runs_if_declined_or_past_the_cap(tmp_path, ibm):
    study = {**STUDY, "backend": ["exact", "ibm"]}
    with pytest.raises(qnfl.InputError, match="not confirmed"):
        qnfl.sweep(study, tmp_path, confirm=lambda plan: False)
    with pytest.raises(qnfl.InputError, match="max_qpu_seconds is 60"):
        qnfl.sweep({**study, "budget": 400_000}, tmp_path)  # each trial alone is well within it
    assert (ibm.calls["submit"], stored(tmp_path)) == (0, 0)
    assert [path.name[:6] for path in tmp_path.glob("hardware/*")] == ["shared"]
    ibm.queues = {"ibm_manila": 0}  # and nothing ties the study to the first device
    qnfl.sweep(STUDY, tmp_path)
    assert {job.request["backend"] for job in ibm.jobs} == {"ibm_manila"}


def test_a_study_far_past_its_cap_is_refused_after_a_sample_of_its_trials(
    tmp_path, ibm, monkeypatch
):
    monkeypatch.setattr(paid_module, "_SAMPLE", 3)
    with pytest.raises(qnfl.InputError, match=r"about 3\d\d.\d s .* max_qpu_seconds is 60"):
        qnfl.sweep({**STUDY, "repetitions": 2000}, tmp_path)


def test_the_quota_and_the_cap_in_shots_are_checked_for_the_whole_study(tmp_path, ibm):
    with pytest.raises(qnfl.InputError, match="max_shots is 1,000"):
        qnfl.sweep(STUDY, tmp_path, max_shots=1000, confirm=pytest.fail)
    ibm.quota_seconds = 6  # enough for any one trial
    with pytest.raises(qnfl.RunError, match="6 s of its quota left"):
        qnfl.sweep({**STUDY, "budget": 5000}, tmp_path, confirm=pytest.fail)
    assert not ibm.jobs


def test_an_open_job_is_fetched_before_the_plan_and_no_journal_is_read_twice(
    tmp_path, ibm, monkeypatch
):
    ibm.queued_calls = math.inf
    ibm.fault("poll", 401, skip=2)
    with pytest.raises(qnfl.RunError, match="API key"):
        qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=22)
    assert ibm.jobs[-1].status == "Queued"
    read, usual = [], Journal.__init__
    monkeypatch.setattr(Journal, "__init__", lambda *given: read.append(given[1]) or usual(*given))
    result = qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=22)
    assert sorted(filter(None, read)) == sorted(tmp_path.glob("hardware/*"))
    assert len(ibm.jobs) == 2
    assert result.replay(next(iter(result.trials()))).device == "ibm_algiers"


def test_the_command_asks_unless_given_yes(tmp_path, ibm, monkeypatch):
    (tmp_path / "study.yaml").write_text(json.dumps({**STUDY, "repetitions": 1}))
    command = ["sweep", tmp_path / "study.yaml", "--out", tmp_path / "out"]
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    status, _, errors = invoke(*command)
    assert (status, errors.count("[y/N]"), ibm.calls["submit"]) == (2, 1, 0)
    assert invoke(*command, "--yes")[0] == 0
    assert stored(tmp_path / "out") == 1


def test_the_cap_holds_across_trials_and_resumes_when_jobs_cost_more_than_planned(tmp_path, ibm):
    ibm.seconds_per_job = 9
    with pytest.raises(qnfl.InputError, match=r"max_qpu_seconds is 16, with 9.0 s spent"):
        qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=16)
    assert (len(ibm.jobs), spent_seconds(tmp_path)) == (1, 9)
    with pytest.raises(qnfl.InputError, match="not sent"):
        qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=16)

    asked = Asked()
    assert qnfl.sweep(STUDY, tmp_path, confirm=asked).ran == 3
    assert len(ibm.jobs) == 2
    assert [(plan.spent_seconds, plan.jobs) for plan in asked] == [(9, 1)]


def test_charges_that_become_final_later_free_the_cap(tmp_path, ibm):
    ibm.charges_are_final = False
    for _ in range(2):
        with pytest.raises(qnfl.InputError, match="not final"):
            qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=24)
    ibm.charges_are_final = True
    qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=24)
    assert (len(ibm.jobs), spent_seconds(tmp_path)) == (2, 6)


def test_a_study_cut_short_just_before_its_first_job_goes_on(tmp_path, ibm, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", interrupt)
        with pytest.raises(KeyboardInterrupt):
            qnfl.sweep(STUDY, tmp_path)
    assert qnfl.sweep(STUDY, tmp_path).ran == 3


def test_an_impossible_paid_point_is_skipped_like_any_other(tmp_path, ibm):
    with pytest.warns(qnfl.Notice, match="budget of 3 is too small"):
        result = qnfl.sweep({**STUDY, "budget": [3, 600], "repetitions": 1}, tmp_path)
    assert (result.ran, len(result.skipped)) == (1, 1)


def test_the_plan_judges_the_noise_by_the_deepest_point(tmp_path, ibm):
    plans = []
    for layers in (1, 30, [1, 30], [30, 1]):
        study = {**STUDY, "qubits": 2, "rank": 1, "layers": layers, "repetitions": 1}
        with pytest.raises(qnfl.InputError, match="not confirmed"):
            qnfl.sweep(study, tmp_path, confirm=plans.append)
    shallow, deep, *both = (plan.success for plan in plans)
    assert shallow > deep
    assert both == [deep, deep]
