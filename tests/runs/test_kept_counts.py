"""Counts are data: kept, fitted again, shortened by, and topped up."""

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke_json
from tests.oracle import outcome_probabilities, qiskit_loss
from tests.problems import ising_step, problem, within_reach

each_overlap = pytest.mark.parametrize("overlap", ["randomized", "destructive-swap"])


@pytest.mark.parametrize(
    "options", [{"overlap": "randomized"}, {}, {"optimizer": "spsa", "max_iterations": 2}], ids=str
)
def test_each_circuit_is_kept_with_the_counts_that_it_gave(options, tmp_path):
    data = problem(1, 1, 2)
    result = qnfl.train(data, backend="aer_shots", shots=2000, seed=1, out=tmp_path, **options)
    kept = list(qnfl.load_result(tmp_path).counts)
    assert [counts for _, counts in kept] == [counts for _, counts in result.counts]
    assert sum(sum(counts.values()) for _, counts in kept) == result.counts.shots == result.shots
    for circuit, counts in kept:
        shots = np.bincount(
            [int(key, 2) for key in counts], list(counts.values()), 2**circuit.num_clbits
        )
        np.testing.assert_allclose(shots / shots.sum(), outcome_probabilities(circuit), atol=0.05)


@each_overlap
def test_refit_mends_a_shallow_run_without_a_shot_or_a_look_at_the_outputs(overlap, ibm, tmp_path):
    run = qnfl.train(
        problem(), backend="ibm", overlap=overlap, layers=1, seed=1, out=tmp_path / "a"
    )
    assert not run.converged
    calls, loaded = ibm.calls.total(), qnfl.load_result(tmp_path / "a")
    loaded.data.output_matrices = None
    blind = qnfl.refit(loaded, layers=5, seed=2)
    better = qnfl.refit(run, layers=5, seed=2, out=tmp_path / "b")
    assert blind.parameters == pytest.approx(better.parameters)
    assert better.converged
    assert better.risk < 0.02 < run.risk
    again = qnfl.refit(tmp_path / "b", layers=1, seed=3)
    assert again.loss == pytest.approx(qiskit_loss(run.data, again.circuit), rel=0.1)
    assert (better.shots, better.jobs, ibm.calls.total()) == (0, 0, calls)


def test_the_command_refits_shared_product_samples_with_their_own_ansatz(tmp_path):
    ansatz = ising_step(3)
    data = qnfl.random_training_set(within_reach(ansatz, 1), 3, structure="product", seed=1)
    qnfl.train(
        data, ansatz, "fake_fez", overlap="randomized", as_written=True, seed=1, out=tmp_path
    )
    refitted = invoke_json("refit", tmp_path, "--seed", 2)
    assert refitted["risk"] < 0.01
    assert qnfl.load_result(refitted["folder"]).as_dict() == refitted


def test_a_run_without_counts_or_with_damaged_ones_is_named(tmp_path):
    with pytest.raises(ValueError, match="no counts"):
        qnfl.refit(qnfl.train(problem(1, 2)))
    qnfl.train(problem(1, 2), backend="aer_shots", out=tmp_path)
    (tmp_path / "counts.npz").write_bytes(b"PK")
    assert qnfl.load_result(tmp_path).risk < 0.05
    with pytest.raises(ValueError, match=r"counts\.npz or counts\.qpy is damaged"):
        qnfl.refit(tmp_path)


@pytest.mark.parametrize(
    ("angle", "budget", "kept"), [(0.6, 8000, 4), (0.01, 8000, 2), (0.05, 400_000, 4)]
)
def test_shorten_keeps_the_cnots_that_the_counts_can_tell(angle, budget, kept):
    target = QuantumCircuit(3)
    target.rzz(0.9, 0, 1)
    target.ry(0.7, 1)
    target.rzz(angle, 1, 2)
    data = qnfl.random_training_set(target, 1, 8, amplitudes="equal", seed=1)
    run = qnfl.train(data, backend="aer_shots", overlap="randomized", budget=budget, seed=1)
    short = qnfl.shorten(run, "line", seed=1)
    assert (short.cnots, short.converged) == (kept, True)
    assert 1e-7 < short.risk < run.risk


@each_overlap
def test_a_larger_budget_buys_only_the_difference(overlap, ibm, tmp_path):
    def train(budget, **options):
        options |= {"overlap": overlap, "budget": budget, "out": tmp_path, "progress": False}
        return qnfl.train(problem(1, 2), backend="ibm", seed=1, **options)

    first = train(2000)
    with pytest.raises(ValueError, match="not confirmed"):
        train(50_000, confirm=lambda quote: False)
    assert qnfl.load_result(tmp_path).as_dict() == first.as_dict()
    quotes = []
    second = train(12_000, confirm=lambda quote: quotes.append(quote.shots) or True)
    assert quotes == [second.shots - first.shots]
    assert 11_500 < sum(job.shots for job in ibm.jobs) == second.counts.shots <= 12_000
    assert second.fit_error < first.fit_error / 3
    assert (train(12_000).shots, len(ibm.jobs)) == (second.shots, 2 * first.jobs)
    with pytest.raises(ValueError, match="budget is 12000 there and 3000 here"):
        train(3000)


def test_a_simulated_run_keeps_its_counts_when_its_default_budget_is_raised(tmp_path):
    options = {"backend": "aer_shots", "overlap": "randomized", "seed": 1, "out": tmp_path}
    before = [counts for _, counts in qnfl.train(problem(), **options).counts]
    result = qnfl.train(problem(), budget=9000, **options)
    assert [counts for _, counts in result.counts][: len(before)] == before
    assert 8900 < result.shots <= 9000


def test_ctrl_c_in_a_top_up_leaves_the_finished_run(tmp_path):
    def interrupt(step):
        raise KeyboardInterrupt

    options = {"backend": "aer_shots", "overlap": "randomized", "seed": 1, "out": tmp_path}
    first = qnfl.train(problem(), **options)
    with pytest.raises(KeyboardInterrupt):
        qnfl.train(problem(), budget=9000, callback=interrupt, **options)
    assert qnfl.train(problem(), **options).as_dict() == first.as_dict()
