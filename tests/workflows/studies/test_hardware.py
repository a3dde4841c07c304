"""Studies on the stand-in for IBM's service."""

import io
import json

import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.spending import spent_seconds
from tests.backends.stand_in import TOKEN
from tests.cli.invoke import invoke
from tests.workflows.studies.helpers import stored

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
    assert plan.jobs == len(ibm.paid_jobs) == sum(trial["jobs"] for trial in paid)
    assert sum(trial["total_shots"] for trial in paid) <= plan.shots <= 1800
    assert {trial.point.backend for batch in inline.batches for trial in batch} == {"exact"}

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
        qnfl.sweep({**study, "repetitions": 20}, tmp_path)  # each trial alone is well within it
    assert (ibm.calls["submit"], stored(tmp_path)) == (0, 0)


def test_the_command_asks_unless_given_yes(tmp_path, ibm, monkeypatch):
    (tmp_path / "study.yaml").write_text(json.dumps({**STUDY, "repetitions": 1}))
    command = ["sweep", tmp_path / "study.yaml", "--out", tmp_path / "out"]
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    status, _, errors = invoke(*command)
    assert (status, errors.count("[y/N]"), ibm.calls["submit"]) == (2, 1, 0)
    assert invoke(*command, "--yes")[0] == 0
    assert stored(tmp_path / "out") == 1


def test_the_cap_holds_across_trials_and_resumes_when_jobs_cost_more_than_planned(tmp_path, ibm):
    ibm.seconds_per_job = 5
    with pytest.raises(qnfl.InputError, match="cap of 16 s"):
        qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=16)
    sent = len(ibm.paid_jobs)
    assert 0 < 5 * sent == spent_seconds(tmp_path) <= 16
    with pytest.raises(qnfl.InputError, match="Nothing was sent"):
        qnfl.sweep(STUDY, tmp_path, max_qpu_seconds=16)

    asked = Asked()
    result = qnfl.sweep(STUDY, tmp_path, confirm=asked)
    assert len(ibm.paid_jobs) == sum(trial["jobs"] for trial in result.trials())
    assert [(plan.spent_seconds, plan.jobs) for plan in asked] == [
        (5 * sent, len(ibm.paid_jobs) - sent)
    ]
