import numpy as np
import pytest
from qiskit.providers import BackendV2, JobError, Options
from qiskit_aer import AerSimulator

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.devices import fake_device
from qnfl_qiskit.backends.hardware import courier
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.support.errors import InputError, RunError
from tests.backends.circuits import distance, probabilities, random_rows
from tests.backends.paid import one_job
from tests.problems import problem

SMALL = problem(qubits=1, rank=2)
CAP = {"max_shots": 10_000}


class SomeonesDevice(BackendV2):
    max_circuits = 2

    def __init__(self, spoil=lambda job: None):
        super().__init__(name="someones")
        self.jobs, self.shots, self.spoil = {}, 0, spoil

    @property
    def target(self):
        return fake_device("fake_manila").target

    @classmethod
    def _default_options(cls):
        return Options()

    def run(self, circuits, shots):
        job = AerSimulator().run(circuits, shots=shots, seed_simulator=len(self.jobs))
        job.result()
        self.spoil(job)
        self.jobs[job.job_id()] = job
        self.shots += shots * len(circuits)
        return job


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch, tmp_path):
    monkeypatch.setattr(courier, "pause", lambda seconds: None)
    monkeypatch.chdir(tmp_path)


def interrupted(device, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(courier.Courier, "collect", interrupt)
        with pytest.raises(KeyboardInterrupt):
            one_job(folder, device, **CAP)


@pytest.mark.parametrize(
    "use",
    [
        lambda device: qnfl.train(SMALL, backend=device),
        lambda device: qnfl.train(SMALL, backend=device, max_qpu_seconds=100),
        lambda device: qnfl.FidelityLoss(SMALL, backend=device)([0, 1, 2]),
        lambda device: qnfl.evaluate(qnfl.train(SMALL, seed=1), device),
        lambda device: qnfl.sweep({"qubits": 1, "backend": device, "repetitions": 2}, "study"),
    ],
    ids=["train", "cap in seconds", "loss", "evaluate", "sweep"],
)
def test_an_unknown_price_is_not_paid_unasked(use, capsys):
    device = SomeonesDevice()
    with pytest.raises(InputError, match=r"price .* is unknown.*max_shots.*confirm"):
        use(device)
    assert not device.jobs
    shown = capsys.readouterr().err
    assert "circuits" in shown
    assert "device time" not in shown


def test_what_is_confirmed_is_what_is_sent():
    device, quotes = SomeonesDevice(), []
    result = qnfl.train(SMALL, backend=device, budget=600, confirm=lambda q: not quotes.append(q))
    (quote,) = quotes
    assert (quote.jobs, quote.shots, quote.seconds) == (len(device.jobs), device.shots, None)
    assert (result.device, result.qpu_seconds) == ("someones", 0)


def test_consent_to_one_call_of_a_loss_does_not_cover_the_next():
    device, answers = SomeonesDevice(), [False, True]
    loss = qnfl.FidelityLoss(SMALL, backend=device, confirm=lambda quote: answers.pop())
    loss([0, 1, 2])
    with pytest.raises(InputError, match="not confirmed"):
        loss([0, 1, 2])
    assert len(device.jobs) == 1


def test_an_unknown_backend_is_capped_split_and_journalled(tmp_path):
    device, rows = SomeonesDevice(), random_rows(3)
    assert resolve_backend(device).kind == "hardware"
    with pytest.raises(InputError, match="max_qpu_seconds is 3"):
        one_job(tmp_path, device, max_qpu_seconds=3, **CAP)
    outcomes, _ = one_job(tmp_path, device, rows, shots=3000, **CAP)
    assert max(map(distance, outcomes, map(probabilities, rows))) < 0.04
    assert np.array_equal(one_job(tmp_path, device, rows, shots=3000)[0], outcomes)
    with pytest.raises(InputError, match=r"max_shots is 10,000, with 9,000 spent.*10,002 or more"):
        one_job(tmp_path, device, shots=501, **CAP)
    assert len(device.jobs) == 2


@pytest.mark.parametrize("changes", [[-1, -1, -1], [2, 2, 2], [-3, 0, 1]])
def test_counts_that_do_not_add_up_are_carried_as_they_are(tmp_path, changes):
    ahead = iter(changes)

    def round_badly(job):
        for counts in (each.data.counts for each in job.result().results):
            counts[max(counts, key=counts.get)] += next(ahead)

    device = SomeonesDevice(round_badly)
    for _ in ("sent", "replayed"):
        outcomes, runner = one_job(tmp_path, device, random_rows(3), **CAP)
        assert np.ma.count(outcomes, axis=1).tolist() == [100 + change for change in changes]
        assert (runner.shots, len(device.jobs)) == (300 + sum(changes), 2)


def test_a_training_uses_unequal_counts():
    def drop_some(job):
        counts = job.result().results[0].data.counts
        counts[max(counts, key=counts.get)] -= 2

    device = SomeonesDevice(drop_some)
    result = qnfl.train(SMALL, backend=device, budget=3000, seed=1, **CAP)
    assert result.risk < 0.02
    assert result.shots == device.shots - 2 * len(device.jobs)


def test_a_result_without_shots_is_not_paid_for_again(tmp_path):
    device = SomeonesDevice(lambda job: job.result().results[1].data.counts.clear())
    device.retrieve_job = device.jobs.get
    for _ in range(2):
        with pytest.raises(RunError, match="shots for 1 circuits, and 2 were sent"):
            one_job(tmp_path, device, **CAP)
    assert len(device.jobs) == 1


def raising(call, error):
    def fail(*_):
        raise error

    return lambda job: setattr(job, call, fail)


@pytest.mark.parametrize("call", ["status", "result"])
@pytest.mark.parametrize("error", [JobError("Ions lost"), RuntimeError("Ions lost")])
def test_a_job_that_fails_by_raising_is_journalled_and_sent_again(tmp_path, call, error):
    device = SomeonesDevice(raising(call, error))
    device.retrieve_job = device.jobs.get
    with pytest.raises(RunError, match=r"Ions lost.*sends this one job again"):
        one_job(tmp_path, device, **CAP)
    device.spoil = lambda job: None
    assert one_job(tmp_path, device, **CAP)[1].shots == 200
    assert len(device.jobs) == 2


@pytest.mark.parametrize("error", [ConnectionResetError(), RuntimeError("Log in again")])
def test_a_job_that_only_seemed_to_have_failed_is_not_sent_again(tmp_path, error):
    device = SomeonesDevice(raising("status", error))
    device.retrieve_job = device.jobs.get
    with pytest.raises(RunError):
        one_job(tmp_path, device, **CAP)
    (job,) = device.jobs.values()
    del job.status
    assert one_job(tmp_path, device)[1].shots == 200
    assert len(device.jobs) == 1


def test_a_job_is_taken_up_again_where_the_provider_can_retrieve_it(tmp_path, monkeypatch):
    device = SomeonesDevice()
    device.retrieve_job = device.jobs.get
    interrupted(device, tmp_path, monkeypatch)
    one_job(tmp_path, device)
    assert len(device.jobs) == 1


def test_a_job_that_cannot_be_retrieved_is_reported_before_it_is_sent_again(tmp_path, monkeypatch):
    device = SomeonesDevice()
    interrupted(device, tmp_path, monkeypatch)
    with pytest.raises(RunError, match="cannot look it up"):
        one_job(tmp_path, device, **CAP)
    with pytest.raises(InputError, match="with 200 spent"):
        one_job(tmp_path, device, max_shots=399)
    assert len(device.jobs) == 1
    one_job(tmp_path, device, max_shots=400)


def test_a_submit_that_broke_off_is_not_repeated(tmp_path, monkeypatch):
    device, calls = SomeonesDevice(), []

    def drop(circuits, shots):
        calls.append(shots)
        raise ConnectionResetError

    monkeypatch.setattr(device, "run", drop)
    with pytest.raises(RunError, match="may have been sent"):
        one_job(tmp_path, device, **CAP)
    assert calls == [100]
