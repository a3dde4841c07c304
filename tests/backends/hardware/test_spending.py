import math

import pytest
from qiskit import QuantumCircuit

from qnfl_qiskit.backends.devices import fake_device
from qnfl_qiskit.backends.hardware.spending import Declined
from qnfl_qiskit.backends.requests import Batch, Circuits, Plan
from qnfl_qiskit.backends.timing import estimate_seconds
from qnfl_qiskit.support.errors import RunError
from tests.backends.circuits import opened, probe
from tests.backends.paid import one_job, spent_seconds, three_jobs


def test_the_estimate_follows_ibms_rule():
    target = fake_device("fake_manila").target
    circuit = QuantumCircuit(2, 1)
    circuit.sx(0)
    circuit.cx(0, 1)
    circuit.measure(1, 0)
    expected = 3 * 2 + 10_000 * (4e-3 + circuit.estimate_duration(target))
    estimate = estimate_seconds([circuit], target, jobs=3, shots=10_000, repetition_delay=4e-3)
    assert estimate == pytest.approx(expected, rel=1e-9)


def test_a_device_model_knows_its_own_pause_between_shots():
    assert opened(
        "fake_miami",
    ).repetition_delay == pytest.approx(4e-3)


def test_the_plan_says_when_the_device_would_return_noise(ibm, tmp_path, capsys):
    deep, deep_layer = probe(), QuantumCircuit(3)
    deep_layer.cx([0, 1], [1, 2])
    for _ in range(400):
        deep.compose(deep_layer, front=True, inplace=True)
    for key, circuit in {"short": probe(), "deep": deep}.items():
        plan = Plan(Circuits(key, [circuit].copy), [Batch(1, 1, 100)])
        opened("ibm", folder=tmp_path).announce(plan)
        assert ("too deep" in capsys.readouterr().err) == (key == "deep")


def test_the_plan_is_shown_and_confirmed_once_before_the_first_job(ibm, tmp_path, capsys):
    asked = []
    three_jobs(tmp_path, confirm=lambda plan: not asked.append((plan, len(ibm.jobs))))
    ((plan, jobs_by_then),) = asked
    assert jobs_by_then == 0
    assert (plan.device, plan.instance, plan.jobs, plan.shots) == ("ibm_algiers", "open", 3, 600)
    assert plan.seconds == pytest.approx(6.15, abs=0.01)
    shown = capsys.readouterr().err
    assert repr(plan) in shown
    assert str(tmp_path) in shown
    assert "queued (3 waiting on ibm_algiers)" in shown


@pytest.mark.parametrize("run", [one_job, three_jobs])
def test_a_declined_plan_sends_nothing_and_ties_the_run_to_no_device(ibm, tmp_path, run):
    with pytest.raises(Declined):
        run(tmp_path, confirm=lambda plan: False)
    assert not ibm.jobs
    ibm.queues = {"ibm_manila": 0}
    run(tmp_path)
    assert ibm.jobs[0].request["backend"] == "ibm_manila"


@pytest.mark.parametrize("run", [one_job, three_jobs])
def test_work_past_the_default_cap_is_refused_before_asking(ibm, tmp_path, run):
    with pytest.raises(ValueError, match=r"max_qpu_seconds is 60\. They were not sent"):
        run(tmp_path, shots=600_000, confirm=pytest.fail)
    assert ibm.calls["submit"] == 0


@pytest.mark.parametrize("cap", [-1, math.nan, math.inf, "60"])
def test_a_cap_must_be_a_finite_number(tmp_path, cap):
    with pytest.raises(ValueError, match="max_qpu_seconds"):
        opened("ibm", folder=tmp_path, max_qpu_seconds=cap)


def test_true_charges_count_across_resumes_and_shrink_the_time_limits(ibm, tmp_path):
    ibm.seconds_per_job = 9
    for _ in range(2):
        with pytest.raises(ValueError, match=r"with 18.0 s spent.* 29 or more.*kept"):
            three_jobs(tmp_path, max_qpu_seconds=22)
    assert [job.request["cost"] for job in ibm.jobs] == [19, 11]
    plans = []
    three_jobs(tmp_path, max_qpu_seconds=30, confirm=lambda plan: not plans.append(plan))
    assert [(plan.jobs, plan.shots, plan.spent_seconds) for plan in plans] == [(1, 200, 18)]
    assert ibm.jobs[2].request["cost"] == 10
    assert spent_seconds(tmp_path) == 27


def test_failed_jobs_count_against_the_cap(ibm, tmp_path):
    ibm.endings = {0: "Failed", 1: "Failed"}
    for _ in range(2):
        with pytest.raises(RunError, match="has failed"):
            one_job(tmp_path, max_qpu_seconds=8)
    with pytest.raises(ValueError, match=r"with 6.0 s spent"):
        one_job(tmp_path, max_qpu_seconds=8)


def test_a_charge_that_is_not_final_counts_at_the_jobs_limit(ibm, tmp_path):
    ibm.charges_are_final = False
    with pytest.raises(ValueError, match="max_qpu_seconds is 30"):
        three_jobs(tmp_path, max_qpu_seconds=30)
    assert sum(job.request["cost"] for job in ibm.jobs) == 27
    ibm.charges_are_final = True
    assert three_jobs(tmp_path, max_qpu_seconds=30)[1].qpu_seconds == 9


def test_a_job_that_ran_out_of_time_gets_more(ibm, tmp_path):
    ibm.seconds_per_job = 25
    with pytest.raises(RunError, match="ran longer than"):
        one_job(tmp_path)
    assert one_job(tmp_path)[1].qpu_seconds == 19 + 25
    assert [job.request["cost"] for job in ibm.jobs] == [19, 37]


def test_a_job_is_not_sent_with_a_limit_that_it_barely_meets_or_has_passed(ibm, tmp_path):
    with pytest.raises(ValueError, match=r"about 2\.1 s and a margin.* to 5 or more"):
        one_job(tmp_path, max_qpu_seconds=4)
    ibm.seconds_per_job = 25
    with pytest.raises(RunError, match="ran longer than"):
        one_job(tmp_path)
    with pytest.raises(ValueError, match=r"about 19\.0 s and a margin"):
        one_job(tmp_path, max_qpu_seconds=35)


def test_the_margin_holds_an_overrun_and_grows_with_one_that_was_seen(ibm, tmp_path):
    ibm.seconds_per_job, ibm.overrun = 99, 1
    with pytest.raises(RunError):
        one_job(tmp_path / "usual", max_qpu_seconds=8)
    assert ibm.jobs[0].seconds == 8
    ibm.overrun = 9
    for _ in range(2):
        with pytest.raises(RunError):
            one_job(tmp_path / "long", max_qpu_seconds=80)
    assert [job.seconds for job in ibm.jobs[1:]] == [28, 52]


@pytest.mark.parametrize(("units", "charged"), [("ru", 12), ("bare ru", 14.3)])
def test_charges_in_resource_units_count_against_the_cap(ibm, tmp_path, units, charged):
    ibm.units, ibm.seconds_per_job = units, 12
    with pytest.raises(ValueError, match=f"with {charged:.1f} s spent"):
        three_jobs(tmp_path, max_qpu_seconds=15)
    assert len(ibm.jobs) == 1


def test_a_cap_in_shots_holds_across_resumes_and_counts_failed_jobs(ibm, tmp_path):
    ibm.endings[1] = "Failed"
    with pytest.raises(RunError, match="has failed"):
        three_jobs(tmp_path, max_shots=600)
    with pytest.raises(ValueError, match=r"max_shots is 600, with 400 spent.* 800 or more"):
        three_jobs(tmp_path, max_shots=600)
    three_jobs(tmp_path, max_shots=800)
    assert sum(job.shots for job in ibm.jobs) == 800


@pytest.mark.parametrize("units", ["both", "ru"])
def test_an_allocation_without_a_limit_stops_nothing(ibm, tmp_path, units):
    ibm.quota_seconds, ibm.quota_is_limit, ibm.units = 1, False, units
    assert three_jobs(tmp_path)[1].qpu_seconds == 9


@pytest.mark.parametrize("units", ["both", "ru"])
def test_a_plan_past_the_quota_sends_nothing(ibm, tmp_path, units):
    ibm.quota_seconds, ibm.units = 5, units
    with pytest.raises(RunError, match="5 s of its quota left"):
        three_jobs(tmp_path)
    assert not ibm.jobs


def test_a_quota_spent_halfway_keeps_the_results_for_another_instance(ibm, tmp_path, monkeypatch):
    ibm.quota_seconds, ibm.seconds_per_job = 8, 4
    with pytest.raises(RunError, match=r"0 s of its quota left.*kept"):
        three_jobs(tmp_path)
    ibm.quota_seconds = 600
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "lab")
    three_jobs(tmp_path)
    assert [job.instance for job in ibm.jobs] == ["open", "open", "lab"]


def test_spending_adds_up_over_the_folders_of_a_study(ibm, tmp_path):
    for trial in ("a", "b/c"):
        one_job(tmp_path / trial)
    assert spent_seconds(tmp_path) == 6


def test_without_a_folder_hardware_compiles_but_does_not_run(ibm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="needs a folder"):
        one_job(None)
    assert not ibm.jobs
    assert not list(tmp_path.iterdir())
