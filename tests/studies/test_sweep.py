import sqlite3

import numpy as np
import pytest
from qiskit.circuit import QuantumCircuit
from qiskit.circuit.library import QFTGate
from qiskit.quantum_info import Operator, average_gate_fidelity

import qnfl_qiskit as qnfl
from qnfl_qiskit.studies import store
from qnfl_qiskit.studies import trials as trials_module
from qnfl_qiskit.studies.dispatch import missing_trials
from tests.cli.invoke import invoke_json
from tests.studies.helpers import read_csv, stored, timeless

pytestmark = pytest.mark.usefixtures("inline")

STUDY = {"qubits": 2, "rank": [1, 2], "samples": [1, 2], "repetitions": 4, "seed": 5}


def test_a_study_grown_in_any_order_equals_one_run_at_once(tmp_path):
    qnfl.sweep(STUDY, tmp_path / "whole")
    steps = [{"rank": 2, "samples": [2, 1], "repetitions": 1}, {"rank": 2}, {}, {}]
    assert [qnfl.sweep(STUDY | step, tmp_path / "grown").ran for step in steps] == [2, 6, 8, 0]
    assert timeless(tmp_path / "grown") == timeless(tmp_path / "whole")
    assert len({row["seed"] for row in timeless(tmp_path / "whole")}) == 16


def test_a_finished_study_starts_nothing_and_a_smaller_one_loses_nothing(tmp_path, inline):
    qnfl.sweep({**STUDY, "seed": None}, tmp_path)
    before = {name: (tmp_path / name).read_bytes() for name in ("trials.csv", "trials.sqlite")}
    inline.batches.clear()
    qnfl.sweep({**STUDY, "seed": None, "rank": 1, "repetitions": 2}, tmp_path)
    assert not inline.batches
    assert before == {name: (tmp_path / name).read_bytes() for name in before}


def test_optimizers_and_backends_meet_the_same_problems(tmp_path):
    grids = [{"optimizer": ["conditioned", "lbfgs"]}, {"backend": "aer_shots", "budget": 2000}]
    result = qnfl.sweep({"qubits": 1, "rank": 2, "repetitions": 2, "grids": grids}, tmp_path)
    trials = list(result.trials())
    first = [result.replay(trial).data for trial in trials if trial["repetition"] == 0]
    assert len(first) == 3
    for data in first[1:]:
        assert np.array_equal(data.target, first[0].target)
        assert np.array_equal(data.input_matrices, first[0].input_matrices)
    assert not np.allclose(result.replay(trials[1]).data.target, first[0].target)
    for trial in trials:
        assert result.replay(trial).loss == trial["loss"]
        assert (0 < trial["total_shots"] <= 2000) == (trial["backend"] == "aer_shots")


def test_a_row_replays_in_the_shell_and_its_risk_is_qiskits(tmp_path):
    result = qnfl.sweep({**STUDY, "rank": 2, "amplitudes": [3, 1]}, tmp_path)
    row = read_csv(tmp_path / "trials.csv")[2]
    keys = "qubits structure rank samples amplitudes layers topology backend optimizer seed"
    again = invoke_json("train", *(f"--{key}={row[key]}" for key in keys.split()))
    assert again["risk"] == pytest.approx(float(row["risk"]), abs=1e-9)
    run = result.replay(list(result.trials())[2] | {"budget": np.nan, "rank": np.float64(2)})
    fidelity = average_gate_fidelity(Operator(run.circuit), Operator(run.data.target))
    assert float(row["risk"]) == pytest.approx(1 - fidelity, abs=1e-9)


def test_unconverged_trials_are_counted_and_stay_in_the_mean(tmp_path):
    result = qnfl.sweep({"qubits": 2, "rank": 4, "layers": 1, "repetitions": 5}, tmp_path)
    (point,) = result.summary
    rows = read_csv(tmp_path / "trials.csv")
    assert [row["converged"] for row in rows] == ["False"] * 5
    assert (point["trials"], point["unconverged"], point["matches"]) == (5, 5, False)
    assert point["risk"] == pytest.approx(np.mean([float(row["risk"]) for row in rows]))
    assert "5 of 5 trials did not converge" in repr(result)


@pytest.mark.parametrize("as_circuit", [False, True])
def test_a_fixed_target_is_used_kept_and_not_tested_against_the_bounds(tmp_path, as_circuit):
    circuit = QuantumCircuit(2)
    circuit.append(QFTGate(2), [0, 1])
    circuit.t(0)
    target = circuit if as_circuit else Operator(circuit).data
    result = qnfl.sweep({"target": target, "repetitions": 3}, tmp_path)
    (point,) = result.summary
    assert (point["target"], point["distance"], point["matches"]) == ("fixed", None, None)
    assert "not tested against" in " ".join(repr(result).split())
    trial = next(result.trials())
    assert np.allclose(result.replay(trial).data.target, Operator(circuit).data)
    assert result.replay(trial).risk == pytest.approx(trial["risk"], abs=1e-12)


def test_different_work_is_refused_and_nothing_changes(tmp_path):
    entries, out = tmp_path / "backends.yaml", tmp_path / "out"
    entries.write_text("'=mine':\n  type: aer_shots\n")
    study = {"qubits": 1, "backend": "=mine", "seed": 1}
    qnfl.sweep(study, out, backends=entries)
    assert read_csv(out / "trials.csv")[0]["backend"] == "'=mine"
    before = {path: path.read_bytes() for path in out.iterdir()}
    for change in ({"seed": 2}, {"target": np.eye(2)}):
        with pytest.raises(qnfl.InputError, match="different work"):
            qnfl.sweep(study | change, out, backends=entries)
    entries.write_text("'=mine':\n  type: aer_shots\n  options: {method: density_matrix}\n")
    with pytest.raises(qnfl.InputError, match="another name"):
        qnfl.sweep(study | {"repetitions": 2}, out, backends=entries)
    assert before == {path: path.read_bytes() for path in out.iterdir()}


def test_a_full_disk_keeps_what_is_stored(tmp_path, monkeypatch):
    study, connect = {"qubits": 1, "repetitions": 400, "seed": 1}, sqlite3.connect

    def nearly_full(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 6")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", nearly_full)
        with pytest.raises(qnfl.RunError, match="disk is full"):
            qnfl.sweep(study, tmp_path)
    kept = stored(tmp_path)
    assert 0 < kept < 400
    assert qnfl.sweep(study, tmp_path).ran == 400 - kept


def test_a_reader_halfway_through_the_trials_holds_up_no_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(store, "_PAGE_ROWS", 3)
    reader = qnfl.sweep(STUDY, tmp_path).trials()
    next(reader)
    assert qnfl.sweep({**STUDY, "repetitions": 7}, tmp_path).ran == 12
    assert [int(row["repetition"]) for row in timeless(tmp_path)] == [*range(7)] * 4


def test_a_damaged_store_is_refused_and_left_alone(tmp_path):
    qnfl.sweep(STUDY, tmp_path)
    (tmp_path / "trials.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(qnfl.InputError, match="damaged"):
        qnfl.sweep(STUDY, tmp_path)
    assert len(read_csv(tmp_path / "trials.csv")) == 16


def test_a_trial_that_kills_its_worker_costs_only_itself(tmp_path, inline):
    def is_deadly(trial):
        return (trial.point["rank"], trial.point["samples"], trial.repetition) == (2, 1, 3)

    inline.dies_on = lambda trials: any(map(is_deadly, trials))
    with pytest.raises(qnfl.RunError, match=r"rank 2, 1 sample.*repetition 3: Its worker died"):
        qnfl.sweep(STUDY, tmp_path)
    assert len(read_csv(tmp_path / "trials.csv")) == 15
    inline.dies_on = lambda trials: False
    assert qnfl.sweep(STUDY, tmp_path).ran == 1


def test_workers_that_always_die_end_the_study(tmp_path, inline):
    inline.dies_on = lambda trials: True
    with pytest.raises(qnfl.RunError, match="died in a row"):
        qnfl.sweep({**STUDY, "repetitions": 1000}, tmp_path)
    assert len(inline.batches) < 20


def test_a_point_that_always_fails_is_given_up_and_reported(tmp_path, monkeypatch, inline):
    train = trials_module.run_training

    def failing(setup, *options):
        if len(setup.problem.data) == 2:
            raise np.linalg.LinAlgError("SVD did not converge")
        return train(setup, *options)

    monkeypatch.setattr(trials_module, "run_training", failing)
    with pytest.raises(qnfl.RunError, match=r"2 samples.*LinAlgError: SVD"):
        qnfl.sweep({**STUDY, "rank": 1, "repetitions": 50}, tmp_path)
    assert [row["trials"] for row in read_csv(tmp_path / "summary.csv")] == ["50"]
    assert sum(map(len, inline.batches)) < 60


def test_small_trials_travel_in_batches(tmp_path, inline):
    qnfl.sweep({"qubits": 1, "repetitions": 200}, tmp_path)
    assert sum(map(len, inline.batches)) == 200 > 2 * len(inline.batches)


def test_each_missing_trial_comes_once_and_the_points_are_mixed():
    rng = np.random.default_rng(3)
    done = {name: bytearray(rng.random(size) < 0.3) for name, size in [("a", 400), ("b", 30)]}
    trials = list(missing_trials(done))
    wanted = [(name, i) for name, flags in done.items() for i, flag in enumerate(flags) if not flag]
    assert sorted(trials) == wanted
    early = [trial.point for trial in trials[: len(trials) // 2]]
    assert abs(early.count("b") - done["b"].count(0) / 2) <= 1
