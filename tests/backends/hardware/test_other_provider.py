import numpy as np
import pytest
from qiskit.providers import BackendV2, Options
from qiskit_aer import AerSimulator

from qnfl_qiskit.backends.devices import fake_device
from qnfl_qiskit.backends.hardware import courier
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.support.errors import RunError
from tests.backends.circuits import distance, probabilities, random_rows
from tests.backends.paid import one_job


class SomeonesDevice(BackendV2):
    max_circuits = 2

    def __init__(self):
        super().__init__(name="someones")
        self.jobs = {}

    @property
    def target(self):
        return fake_device("fake_manila").target

    @classmethod
    def _default_options(cls):
        return Options()

    def run(self, circuits, shots):
        job = AerSimulator().run(circuits, shots=shots, seed_simulator=len(self.jobs))
        job.result()
        self.jobs[job.job_id()] = job
        return job


def interrupted(device, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(courier.Courier, "collect", interrupt)
        with pytest.raises(KeyboardInterrupt):
            one_job(folder, device)


def test_an_unknown_backend_is_capped_split_and_journalled(tmp_path):
    device, rows = SomeonesDevice(), random_rows(3)
    assert resolve_backend(device).kind == "hardware"
    with pytest.raises(ValueError, match="max_qpu_seconds is 60"):
        one_job(tmp_path, device, shots=200_000)
    outcomes, _ = one_job(tmp_path, device, rows, shots=3000)
    assert max(map(distance, outcomes, map(probabilities, rows))) < 0.04
    assert np.array_equal(one_job(tmp_path, device, rows, shots=3000)[0], outcomes)
    assert len(device.jobs) == 2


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
        one_job(tmp_path, device)
    assert len(device.jobs) == 1
    assert one_job(tmp_path, device)[1].qpu_seconds == pytest.approx(4.1, abs=0.05)


def test_a_submit_that_broke_off_is_not_repeated(tmp_path, monkeypatch):
    device, calls = SomeonesDevice(), []

    def drop(circuits, shots):
        calls.append(shots)
        raise ConnectionResetError

    monkeypatch.setattr(courier, "pause", lambda seconds: None)
    monkeypatch.setattr(device, "run", drop)
    with pytest.raises(RunError, match="may have been sent"):
        one_job(tmp_path, device)
    assert calls == [100]
