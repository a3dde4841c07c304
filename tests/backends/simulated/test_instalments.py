import pytest

import qnfl_qiskit as qnfl
from tests.problems import problem


@pytest.mark.parametrize("backend", ["aer_shots", "fake_manila"])
def test_a_large_job_is_drawn_in_instalments_and_stays_one_job(backend, monkeypatch):
    options = {"backend": backend, "overlap": "randomized", "budget": 9000, "seed": 1}
    whole = qnfl.train(problem(1, 2), **options)
    monkeypatch.setattr("qnfl_qiskit.backends.simulated.runner._SHOTS_AT_ONCE", 2500)
    result = qnfl.train(problem(1, 2), **options)
    assert (result.jobs, result.shots, result.counts.shots) == (1, whole.shots, whole.shots)
    assert result.qpu_seconds == pytest.approx(whole.qpu_seconds)
    assert whole.risk != result.risk < 0.003
