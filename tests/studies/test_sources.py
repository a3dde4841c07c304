"""Studies of the user's own ansatzes, data and targets."""

import numpy as np
import pytest
from qiskit import qasm3

import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke
from tests.oracle import qiskit_gradient
from tests.problems import heisenberg_ansatz, problem, within_reach
from tests.studies.helpers import read_csv, timeless

pytestmark = pytest.mark.usefixtures("inline")

SMALL, LARGE = heisenberg_ansatz(3, 1), qnfl.u3_cnot_ansatz(3, 3, "line")


def test_the_risk_falls_where_the_analysis_says(tmp_path):
    target = within_reach(LARGE, 2)
    study = {"target": target, "ansatz": LARGE, "samples": [1, 2, 3], "repetitions": 5, "seed": 1}
    result = qnfl.sweep(study, tmp_path)
    needed = qnfl.analyze(qnfl.random_training_set(target, 1), LARGE).samples_needed
    assert min(row["samples"] for row in result.summary if row["median_risk"] < 1e-4) == needed
    for row in result.summary:
        risks = [each["risk"] for each in result.trials() if each["samples"] == row["samples"]]
        assert row["median_risk"] == np.median(risks)
        assert row["success_share"] == np.mean(np.array(risks) <= 1e-4)
    assert not result.summary[-1]["bound_applies"]


def test_files_are_crossed_named_and_replayed_without_the_originals(tmp_path):
    circuits = {"small": SMALL, "large": LARGE, "=a": within_reach(SMALL, 0)}
    for name, circuit in (circuits | {"b": within_reach(LARGE, 0)}).items():
        (tmp_path / f"{name}.qasm").write_text(qasm3.dumps(circuit))
    study, out = tmp_path / "study.yaml", tmp_path / "out"
    study.write_text(
        "target: [=a.qasm, b.qasm]\nansatz: [small.qasm, large.qasm]\n"
        "samples: 3\nrestarts: 20\nrepetitions: 2\nseed: 1\n"
    )
    result = qnfl.sweep(study, out)
    risks = {(row["target"], row["ansatz"]): row["median_risk"] for row in result.summary}
    assert max(risks["=a.qasm", "small.qasm"], risks["b.qasm", "large.qasm"]) < 1e-4
    assert risks["b.qasm", "small.qasm"] > 0.1
    assert not any(row["target"].startswith("=") for row in read_csv(out / "trials.csv"))

    (tmp_path / "small.qasm").write_text(qasm3.dumps(heisenberg_ansatz(3, 2)))
    before = timeless(out)
    with pytest.raises(qnfl.InputError, match=r"'small\.qasm' ran with other contents"):
        qnfl.sweep(study, out)
    assert timeless(out) == before
    for file in tmp_path.glob("*.qasm"):
        file.unlink()
    for trial in list(result.trials())[::3]:
        assert result.replay(trial).loss == trial["loss"]

    assert invoke("plot", out, "--y", "success_share")[0] == 0
    assert (out / "success_share.png").is_file()
    assert "Did you mean 'median_risk'" in invoke("plot", out, "--y", "medianrisk")[2]


def test_samples_are_drawn_from_the_users_pairs(tmp_path):
    whole = problem(2, 1, 9)
    data = qnfl.TrainingSet(whole.inputs, whole.outputs, 2)
    result = qnfl.sweep({"data": data, "samples": [2, 5], "repetitions": 3, "seed": 1}, tmp_path)
    subsets = set()
    for trial in result.trials():
        overlaps = result.replay(trial).data.input_matrices[..., 0] @ (
            whole.input_matrices[..., 0].conj().T
        )
        assert np.allclose(np.abs(overlaps).max(axis=1), 1)
        assert trial["risk"] is None
        subsets.add(subset := frozenset(np.abs(overlaps).argmax(axis=1)))
        assert len(subset) == trial["samples"]
    assert len(subsets) > 2
    assert [row["success_share"] for row in result.summary] == [None, None]
    assert "%" not in str(result)


def test_entropy_is_an_axis_and_the_gradient_is_that_of_the_start(tmp_path):
    study = {"qubits": 2, "rank": 4, "entropy": [0, 1.5], "layers": 2, "seed": 3}
    result = qnfl.sweep({**study, "max_iterations": 0, "repetitions": 1}, tmp_path)
    for trial, rank in zip(result.trials(), (1, 4), strict=True):
        run = result.replay(trial)
        assert (run.report.schmidt_ranks, trial["amplitudes"]) == ([rank], None)
        gradient = qiskit_gradient(run.data, run.ansatz, run.parameters)
        assert trial["gradient_variance"] == pytest.approx(np.mean(gradient**2), rel=1e-5)


def test_one_target_grows_into_a_list_without_repeating_a_trial(tmp_path):
    first, second = (within_reach(SMALL, seed) for seed in (0, 1))
    study = {"ansatz": SMALL, "repetitions": 2, "seed": 1}
    assert qnfl.sweep({**study, "target": first}, tmp_path).ran == 2
    results = [qnfl.sweep({**study, "target": [second, first]}, tmp_path) for _ in range(2)]
    assert [result.ran for result in results] == [2, 0]
    assert len({row["target_name"] for row in results[0].summary}) == 2
    for trial, target in zip(list(results[0].trials())[::2], (first, second), strict=True):
        assert qnfl.risk(target, results[0].replay(trial).unitary) < 1e-4


@pytest.mark.parametrize(
    ("study", "notice"),
    [
        ({"qubits": 3, "ansatz": SMALL, "layers": [2, 6]}, "layers will be ignored"),
        ({"data": problem(2, 1, 3), "target": np.eye(4)}, "does not make the outputs"),
    ],
)
def test_keys_that_do_not_go_together_are_named(study, notice, tmp_path):
    with pytest.warns(qnfl.Notice, match=notice):
        qnfl.sweep(study, tmp_path)


def test_both_tables_name_random_targets_alike_and_the_folder_opens_alone(tmp_path, inline):
    study = {"qubits": 1, "target": ["haar", qnfl.random_target(1, 2)], "samples": 2, "seed": 1}
    ran = qnfl.sweep(study, tmp_path, workers=1, progress=False)
    loaded = qnfl.load_study(tmp_path)
    trials = list(loaded.trials())
    assert loaded.summary == ran.summary
    assert [row["target"] for row in trials] == [row["target"] for row in ran.summary]
    assert trials[0]["target"] == "haar" != trials[1]["target"]
    assert [loaded.replay(row).risk for row in trials] == [row["risk"] for row in trials]


def test_a_study_says_when_its_data_were_learned_by_different_methods(tmp_path, inline):
    study = {"qubits": 1, "structure": ["random", "mixed"], "rank": 2, "samples": 2, "seed": 1}
    study |= {"backend": "aer_shots", "budget": 2000}
    for options, is_mixed in (({}, True), ({"optimizer": "tomography"}, False)):
        result = qnfl.sweep(study | options, tmp_path / str(is_mixed), workers=1, progress=False)
        assert ("compare the data alone" in " ".join(repr(result).split())) == is_mixed


def test_a_replayed_trials_large_random_target_is_a_plain_matrix(tmp_path):
    study = {"qubits": 10, "samples": 1, "layers": 1, "max_iterations": 1, "restarts": 0, "seed": 1}
    result = qnfl.sweep(study, tmp_path, progress=False)
    (trial,) = result.trials()
    replayed = result.replay(trial)
    target = replayed.data.target
    assert isinstance(target, np.ndarray)
    (state,), (output,) = replayed.data.inputs, replayed.data.outputs
    np.testing.assert_allclose(target @ state.data, output.data, atol=1e-13)
    assert replayed.risk == pytest.approx(trial["risk"], abs=1e-12)
