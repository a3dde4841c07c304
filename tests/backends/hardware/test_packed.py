"""One run's circuits side by side, by IBM's real client, on the stand-in."""

import numpy as np
import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends import jobs as limits
from qnfl_qiskit.backends.hardware.journal import Journal
from qnfl_qiskit.backends.packing.chip import ChipMap
from qnfl_qiskit.backends.requests import Batch, Circuits, Part, Plan, Request
from qnfl_qiskit.support.errors import RunError
from tests.backends.circuits import opened, probabilities, probe, random_rows
from tests.backends.execution import check_on_device, decode
from tests.problems import problem

LOGICAL = probe()
PROBE = Circuits("probe", lambda: [LOGICAL])


def measure(folder, *seeds, rows=8, shots=4000, backend="ibm", **spending):
    """A planned run with a request for each seed."""
    with opened(backend, folder=folder, progress=False, **spending) as runner:
        runner.announce(Plan(PROBE, [Batch(len(seeds), len(seeds) * rows, shots)]))
        parts = (Part(PROBE, LOGICAL.parameters, random_rows(rows, seed=seed)) for seed in seeds)
        return [runner.answer(Request([part], shots))[0] for part in parts]


def assert_right(counts, seed, shots=4000):
    table = counts.table(counts.settings, counts.outcomes.astype(int), (len(counts.totals()), 8))
    assert table.sum(axis=1).tolist() == [shots] * len(table)
    expected = list(map(probabilities, random_rows(len(table), seed=seed)))
    np.testing.assert_allclose(table / shots, expected, atol=0.035)


def same(first, second):
    return all(map(np.array_equal, first, second))


@pytest.mark.parametrize("keys", ["", ", twirl_gates: true, twirl_measurements: true"])
def test_packed_jobs_fit_the_device_and_cost_what_the_plan_says(ibm, tmp_path, monkeypatch, keys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "backends.yaml").write_text(f"ibm: {{type: ibm, max_copies: 4{keys}}}")
    quotes = []
    (counts,) = measure(tmp_path, 1, confirm=lambda quote: not quotes.append(quote))
    assert_right(counts, 1)
    (job,), (quote,) = ibm.jobs, quotes
    assert check_on_device(job.request) == quote.side_by_side == len(set(counts.places)) == 4
    assert job.shots == quote.shots == 8 * 4000 / 4
    assert quote.seconds == pytest.approx(2 + 8000 * 252e-6, rel=0.01)


def test_a_finished_run_replays_without_a_network_and_refuses_other_work(ibm, tmp_path):
    first = measure(tmp_path, 1, 2)
    calls = ibm.calls.total()
    assert all(map(same, measure(tmp_path, 1, 2), first))
    assert ibm.calls.total() == calls
    with pytest.raises(ValueError, match="other circuits, angles or shots than job 2"):
        measure(tmp_path, 1, 3)
    assert len(ibm.jobs) == 2


def test_a_request_that_was_cut_between_its_jobs_buys_only_the_rest(ibm, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXECUTIONS", 4000)
    ibm.endings[1] = "Failed"
    with pytest.raises(RunError, match="has failed"):
        measure(tmp_path, 1)
    quotes = []
    (counts,) = measure(tmp_path, 1, confirm=lambda quote: not quotes.append(quote))
    assert_right(counts, 1)
    assert quotes[0].shots == sum(job.shots for job in ibm.jobs[2:])
    assert quotes[0].shots < 1.1 * (8 * 4000 / quotes[0].side_by_side - ibm.jobs[0].shots)


def test_a_place_that_goes_out_of_service_is_left_out_and_the_others_keep_their_numbers(
    ibm, tmp_path
):
    ibm.fault("submit", 400, skip=1)
    with pytest.raises(RunError):
        measure(tmp_path, 1, 2)
    chip = ChipMap.read(tmp_path)
    (number, lost), *_ = chip.tilings[0].places.items()
    ibm.dead = {("cx", *pair): "gate_error" for pair in (lost[:2], lost[1::-1])}
    first, second = measure(tmp_path, 1, 2)
    assert_right(second, 2)
    assert set(second.places) == set(first.places) - {number}
    assert ChipMap.read(tmp_path).tilings[0].places == chip.tilings[0].places
    for item in decode(ibm.jobs[-1].request["params"]).items:
        used = {item.circuit.find_bit(q).index for step in item.circuit.data for q in step.qubits}
        assert used.isdisjoint(lost)


def test_a_job_that_turns_up_after_its_successor_changes_no_answer(ibm, tmp_path):
    ibm.list_lag = 9999
    ibm.fault("submit", 502, after=True)
    ibm.fault("submit", 400)
    with pytest.raises(RunError):
        measure(tmp_path, 1)
    lost = next(iter(ChipMap.read(tmp_path).tilings[0].places.values()))
    ibm.dead = {("cx", *pair): "gate_error" for pair in (lost[:2], lost[1::-1])}
    (first,) = measure(tmp_path, 1, max_qpu_seconds=200)
    ibm.drain()
    assert same(*measure(tmp_path, 1), first)
    assert len(ibm.jobs) == 2


def test_a_studys_trials_share_the_charge_of_a_failed_job_once(ibm, tmp_path, inline):
    study = {"qubits": 1, "backend": "ibm", "overlap": "randomized", "repetitions": 2, "seed": 1}
    ibm.endings[0] = "Failed"
    with pytest.raises(RunError, match="has failed"):
        qnfl.sweep(study, tmp_path)
    result = qnfl.sweep(study, tmp_path)
    (record,) = Journal(next(tmp_path.glob("hardware/shared-*"))).records
    failed, done = record.charges.values()
    shares = [result.replay(trial).qpu_seconds for trial in result.trials()]
    assert done < sum(shares) == pytest.approx(failed + done)


def test_a_small_run_is_topped_up_side_by_side_and_pays_nothing_twice(ibm, tmp_path):
    def train(budget):
        return qnfl.train(problem(1, rank=2), backend="ibm", budget=budget, out=tmp_path, seed=1)

    small, large = train(1000), train(60_000)
    assert [check_on_device(job.request) > 1 for job in ibm.jobs] == [False, False, True, True]
    assert (large.jobs, large.qpu_seconds) == (4, 12)
    assert 59_000 < large.shots <= 60_000
    assert large.risk < 5e-4 < small.fit_error
