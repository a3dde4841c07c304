import logging
import math
import traceback

import numpy as np
import pytest
from qiskit_ibm_runtime import QiskitRuntimeService, RuntimeJobV2, Session

from qnfl_qiskit.backends import jobs as requests
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.twirling import Twirling
from qnfl_qiskit.support.errors import InputError, RunError
from tests.backends.circuits import compiled, distance, opened, probabilities, probe, random_rows
from tests.backends.execution import decode
from tests.backends.loopback import check_event
from tests.backends.paid import one_job, steps, three_jobs
from tests.backends.stand_in import TOKEN, crn


@pytest.fixture
def entry(tmp_path_factory):
    def resolve(*lines):
        file = tmp_path_factory.mktemp("entry") / "backends.yaml"
        file.write_text("\n  ".join(["mine:", "type: ibm", *lines]))
        return resolve_backend("mine", file)

    return resolve


def test_the_guard_refuses_every_other_host():
    check_event("socket.connect", (None, ("127.0.0.1", 80)))
    with pytest.raises(AssertionError):
        check_event("socket.connect", (None, ("elsewhere.invalid", 80)))
    with pytest.raises(AssertionError):
        check_event("socket.getaddrinfo", ("elsewhere.invalid", 80))


def test_outcomes_come_back_in_order_with_their_bits_in_place(ibm, tmp_path):
    wide, rows = random_rows(1, qubits=9)[0] ** 3 / 9, random_rows(2)
    with opened("ibm", folder=tmp_path) as runner:
        bound, free = compiled(runner, probe(9).assign_parameters(wide), probe())
        first, second = runner.run([(bound, np.empty((2, 0))), (free, rows)], 4000)
    assert first.shape == second.shape == (2, 4000)
    assert distance(first[1], probabilities(wide)) < 0.1
    assert max(map(distance, second, map(probabilities, rows))) < 0.03
    assert [job.shots for job in ibm.jobs] == [16_000]


def test_a_request_past_the_limits_is_split_and_joined_again(ibm, tmp_path, monkeypatch):
    monkeypatch.setattr(requests, "MAX_EXECUTIONS", 4000)
    rows = random_rows(3)
    outcomes, runner = one_job(tmp_path / "rows", rows=rows, shots=2000)
    assert max(map(distance, outcomes, map(probabilities, rows))) < 0.04
    assert (runner.jobs, runner.shots) == (2, 6000)
    outcomes, _ = one_job(tmp_path / "shots", rows=rows[:1], shots=5001)
    assert outcomes.shape == (1, 5001)
    assert [job.shots for job in ibm.jobs] == [4000, 2000, 2500, 2501]


def test_an_uncompiled_circuit_is_not_sent(ibm, tmp_path):
    with pytest.raises(InputError, match="no 'ry'"):
        opened("ibm", folder=tmp_path).run([(probe(), random_rows(1))], 10)
    assert not ibm.jobs


def test_an_entry_names_device_instance_and_cap(ibm, entry, tmp_path):
    ibm.queues["ibm_manila"] = 50
    backend = entry("device: ibm_manila", "instance: lab", "max_qpu_seconds: 5")
    one_job(tmp_path / "file", backend)
    one_job(tmp_path / "option", backend, max_qpu_seconds=7)
    sent = [(job.request["backend"], job.instance, job.request["cost"]) for job in ibm.jobs]
    assert sent == [("ibm_manila", "lab", 4), ("ibm_manila", "lab", 6)]


def test_a_mistyped_device_or_instance_is_named(ibm, entry, tmp_path):
    ibm.queues = {"ibm_manila": 1}
    with pytest.raises(InputError, match=r"no device 'ibm_manilla'. It has: ibm_manila"):
        one_job(tmp_path, "ibm_manilla")
    with pytest.raises(InputError, match=r"\(lap\) is not a valid instance"):
        one_job(tmp_path, entry("instance: lap"))


def test_no_job_waits_in_a_batch_that_may_expire(ibm, entry, tmp_path):
    ibm.batch_calls = 3
    three_jobs(tmp_path, entry("mode: batch"))
    assert [job.request["session_id"] for job in ibm.jobs] == ["batch0", "batch1", "batch2"]
    batches = ibm.batches.values()
    assert {(batch["mode"], batch["accepting_jobs"]) for batch in batches} == {("batch", False)}


@pytest.mark.parametrize(("shots", "sent", "twirls"), [(997, 992, 32), (1031, 1029, 21)])
def test_awkward_shots_are_rounded_down_in_the_plan(ibm, entry, tmp_path, shots, sent, twirls):
    quotes, backend = [], entry("twirl_measurements: true")
    outcomes, _ = three_jobs(tmp_path, backend, shots, confirm=lambda q: not quotes.append(q))
    assert outcomes.shape == (3, 2, sent)
    assert [quote.shots for quote in quotes] == [sum(job.shots for job in ibm.jobs)] == [6 * sent]
    assert decode(ibm.jobs[0].request["params"]).items[0].shape == (twirls, 2)


def test_rounding_gives_a_fair_number_of_twirls_and_keeps_shots_that_have_one(entry):
    twirling = entry("twirl_gates: true").provider().twirling
    for shots in range(16, 5000):
        sent = twirling.rounded(shots)
        assert shots - 16 < sent <= shots
        assert 16 <= twirling.twirls(sent) <= 64
        assert (sent == shots) == (16 <= twirling.twirls(shots) <= 64)


def test_a_journal_of_shots_that_were_not_rounded_resumes(ibm, entry, tmp_path, monkeypatch):
    quotes, backend = [], entry("twirl_measurements: true")
    with monkeypatch.context() as patch:
        patch.setattr(Twirling, "rounded", lambda self, shots: shots)
        ibm.fault("results", 401, skip=1)
        with pytest.raises(RunError):
            three_jobs(tmp_path, backend, 67)
    with opened(backend, folder=tmp_path, confirm=lambda q: not quotes.append(q)) as runner:
        assert [each.shape[1] for each in steps(runner, 67)] == [67, 67, 66]
    assert [job.shots for job in ibm.jobs] == [134, 134, 132]
    assert [quote.shots for quote in quotes] == [132]


@pytest.mark.parametrize("mark", ["gate_error", "operational"])
def test_a_coupler_that_dies_between_two_jobs_is_named_and_not_paid_for(ibm, tmp_path, mark):
    ibm.queues = {"ibm_manila": 0}
    couplers = {("cx", a + step, a + 1 - step): mark for a in range(4) for step in (0, 1)}
    ibm.fault("results", lambda: ibm.dead.update(couplers))
    for _ in range(2):
        with pytest.raises(RunError, match=r"ibm_manila, cx on qubits \(\d, \d\) .*kept"):
            three_jobs(tmp_path)
    assert len(ibm.jobs) == 1
    ibm.dead.clear()
    three_jobs(tmp_path)
    assert len(ibm.jobs) == 3


@pytest.mark.parametrize("is_given", [False, True])
def test_a_fault_of_the_plan_catalogue_passes(ibm, tmp_path, is_given):
    ibm.instances = {"open": "free"}
    ibm.fault("catalog", 500)
    one_job(tmp_path, QiskitRuntimeService().backend("ibm_algiers") if is_given else "ibm")
    assert not ibm.has_fault("catalog")


def test_the_client_has_the_private_parts_that_are_used(ibm):
    service = QiskitRuntimeService(instance="open")
    backend = service.backend("ibm_algiers")
    assert backend._instance == crn("open")
    assert service._all_instances is service.instances()
    assert service._get_api_client(backend._instance)._session.base_url == ibm.url
    job = RuntimeJobV2(backend, None, "job0", "executor", service)
    job._status = "DONE"
    assert job.status() == "DONE"


def test_the_users_own_backend_keeps_its_target_and_its_retries(ibm, tmp_path):
    device = QiskitRuntimeService(instance="lab").backend("ibm_algiers")
    target = device.target
    one_job(tmp_path, device)
    assert device.target is target
    ibm.fault("poll", 502)
    assert device.service.job("job0").status() == "DONE"


def test_twirling_keeps_the_shot_count_and_the_distribution(ibm, entry, tmp_path):
    backend = entry("twirl_gates: true", "twirl_measurements: true")
    outcomes, runner = one_job(tmp_path, backend, shots=1050)
    assert decode(ibm.jobs[0].request["params"]).items[0].shape == (30, 2)
    assert ibm.jobs[0].shots == runner.shots == 2100
    assert max(map(distance, outcomes, map(probabilities, random_rows(2)))) < 0.06


def test_decoupling_fills_the_idle_time(ibm, entry, tmp_path):
    ibm.endings[0] = "Cancelled"  # Aer cannot run the stretchable delays
    with pytest.raises(RunError, match="cancelled"):
        one_job(tmp_path, entry("dynamical_decoupling: XY4"))
    assert "delay" in decode(ibm.jobs[0].request["params"]).items[0].circuit.count_ops()


@pytest.mark.parametrize("pricing", ["paygo", "trial", "subscription"])
def test_only_a_free_instance_is_used_unless_one_is_named(ibm, tmp_path, monkeypatch, pricing):
    ibm.instances = {"lab": pricing}
    with pytest.raises(InputError, match=r"none on a free plan.*lab"):
        one_job(tmp_path)
    assert not ibm.jobs
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "lab")
    one_job(tmp_path)
    assert [job.instance for job in ibm.jobs] == ["lab"]


def test_an_open_job_ties_the_run_to_its_instance(ibm, tmp_path, monkeypatch):
    ibm.fault("poll", 429, times=math.inf)
    with pytest.raises(RunError):
        one_job(tmp_path)
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "lab")
    with pytest.raises(InputError, match="still open on the instance open"):
        one_job(tmp_path)
    assert len(ibm.jobs) == 1


def test_a_saved_account_is_used(ibm, entry, tmp_path, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    with pytest.raises(InputError, match=r"No IBM account was found.*QISKIT_IBM_TOKEN"):
        one_job(tmp_path)
    QiskitRuntimeService.save_account(TOKEN, ibm.url, instance="lab", name="work")
    one_job(tmp_path, entry("account: work"))
    assert [job.instance for job in ibm.jobs] == ["lab"]


def test_the_users_own_backend_object_is_capped_and_journalled(ibm, tmp_path):
    device = QiskitRuntimeService(instance="lab").backend("ibm_algiers")
    with pytest.raises(ValueError, match="max_qpu_seconds is 60"):
        one_job(tmp_path, device, shots=200_000)
    first, _ = one_job(tmp_path, device)
    assert np.array_equal(one_job(tmp_path, device)[0], first)
    assert [(job.instance, job.request["cost"]) for job in ibm.jobs] == [("lab", 19)]


def test_jobs_stay_out_of_a_session_that_the_user_has_open(ibm, tmp_path):
    device = QiskitRuntimeService(instance="lab").backend("ibm_algiers")
    with Session(device):
        one_job(tmp_path, device)
    assert "session_id" not in ibm.jobs[0].request


def test_a_backend_object_that_fell_on_a_paid_instance_is_refused(ibm, tmp_path):
    ibm.instances = {"lab": "paygo"}
    with pytest.raises(InputError, match="not free and was not named"):
        one_job(tmp_path, QiskitRuntimeService().backend("ibm_algiers"))
    assert not ibm.jobs


@pytest.mark.parametrize(
    ("token", "route", "status", "message"),
    [
        ("a-wrong-key", None, None, "refused the API key"),
        (TOKEN, "poll", 401, "refused the API key.*kept"),
        (TOKEN, "submit", 400, "Injected fault for"),
    ],
    ids=["wrong key", "expired key", "quoted key"],
)
def test_no_token_reaches_a_file_a_log_or_a_traceback(
    ibm, tmp_path, monkeypatch, caplog, capfd, recwarn, token, route, status, message
):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "qiskit")
    caplog.handler.setLevel(logging.DEBUG)
    monkeypatch.setenv("QISKIT_IBM_TOKEN", token)
    if route:
        ibm.fault(route, status, skip=1, times=math.inf)
    with pytest.raises(RunError, match=message) as caught:
        three_jobs(tmp_path)
    told = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    del told.stack[0]  # this test's own frame
    files = [file.read_bytes().decode("latin-1") for file in tmp_path.rglob("*.*")]
    texts = [*told.format(), *capfd.readouterr(), caplog.text, *map(str, recwarn), *files]
    assert [text for text in texts if token in text] == []
