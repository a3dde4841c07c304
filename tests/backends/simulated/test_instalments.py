"""Jobs of more shots than are held in memory at once."""

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.requests import Circuits, Part, Request
from tests.backends.circuits import opened, probabilities, probe, random_rows
from tests.problems import problem


@pytest.fixture
def few_at_once(monkeypatch):
    monkeypatch.setattr("qnfl_qiskit.backends.simulated.runner._SHOTS_AT_ONCE", 2500)


def table_of(runner, circuit, rows, shots):
    part = Part(Circuits("probe", lambda: [circuit]), circuit.parameters, rows)
    (counts,) = runner.answer(Request([part], shots))
    return counts.table(counts.settings, counts.outcomes.astype(int), (len(rows), 2**counts.bits))


@pytest.mark.parametrize("backend", ["aer_shots", "fake_manila"])
def test_a_large_job_stays_one_job(backend, request):
    options = {"backend": backend, "overlap": "randomized", "budget": 9000, "seed": 1}
    whole = qnfl.train(problem(1, 2), **options)
    request.getfixturevalue("few_at_once")
    result = qnfl.train(problem(1, 2), **options)
    assert (result.jobs, result.shots, result.counts.shots) == (1, whole.shots, whole.shots)
    assert result.qpu_seconds == pytest.approx(whole.qpu_seconds)
    assert whole.risk != result.risk < 0.003


def test_counts_without_noise_follow_the_state_and_are_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr("qnfl_qiskit.backends.simulated.simulator._PROBABILITIES_AT_ONCE", 16)
    rows, shots, runner = random_rows(5), 10**11, opened("aer_shots", 1, tmp_path)
    table = table_of(runner, probe(), rows, shots)
    expected = shots * np.array(list(map(probabilities, rows)))
    assert 12 < np.sum((table - expected) ** 2 / expected) < 70  # 35 degrees of freedom
    assert (runner.jobs, runner.shots, table.sum()) == (1, 5 * shots, 5 * shots)
    runner.save_progress()
    assert np.array_equal(table_of(opened("aer_shots", 2, tmp_path), probe(), rows, shots), table)


@pytest.mark.usefixtures("few_at_once")
def test_bits_keep_their_order_and_rows_without_angles_are_drawn_apart():
    circuit = QuantumCircuit(3, 2)
    circuit.ry(np.pi / 3, 1)
    circuit.cx(1, 2)
    circuit.x(0)
    circuit.measure([0, 2], [1, 0])
    table = table_of(opened("aer_shots", 1), circuit, np.empty((2, 0)), 5000)
    np.testing.assert_allclose(table / 5000, [[0, 0, 0.75, 0.25]] * 2, atol=0.025)
    assert not np.array_equal(*table)
