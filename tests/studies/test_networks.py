import numpy as np
import pytest
from qiskit.quantum_info import Kraus

import qnfl_qiskit as qnfl
from qnfl_qiskit import plots
from qnfl_qiskit.studies.definition import read_study
from tests.problems import leaky_channel, mixed_problems
from tests.studies.helpers import timeless


@pytest.mark.parametrize(
    ("typed", "widths"),
    [
        ("2-3-2", ["2-3-2"]),
        ("[2, 3, 2]", ["2-3-2"]),
        ("'2, 3, 2'", ["2-3-2"]),
        ("[2-2, 2x3x2, null]", ["2-2", "2-3-2", None]),
        ("[[2, 2], [2, 3, 2]]", ["2-2", "2-3-2"]),
    ],
)
def test_widths_as_people_type_them(typed, widths, tmp_path):
    (tmp_path / "study.yaml").write_text(f"widths: {typed}\n")
    assert read_study(tmp_path / "study.yaml").grids[0].values["widths"] == widths


def test_networks_and_circuits_meet_the_same_problems_and_resume(inline, tmp_path):
    study = {"widths": ["1-1", None], "qubits": 1, "samples": [1, 3], "repetitions": 2, "seed": 1}
    qnfl.sweep(study, tmp_path / "grown")
    grown = qnfl.sweep(study | {"repetitions": 3}, tmp_path / "grown")
    qnfl.sweep(study | {"repetitions": 3}, tmp_path / "whole")
    assert grown.ran == 4
    assert timeless(tmp_path / "grown") == timeless(tmp_path / "whole")
    trials = [
        trial for trial in grown.trials() if trial["samples"] == 3 and not trial["repetition"]
    ]
    circuit, network = sorted(trials, key=lambda trial: trial["widths"] or "")
    fit = grown.replay(network)
    assert fit.distance == network["choi_distance"] < 1e-2
    assert np.array_equal(fit.target[0], grown.replay(circuit).data.target)
    rows = {(row["widths"], row["samples"]): row for row in grown.summary}
    assert rows["1-1", 3]["risk"] < 1e-5 < 0.05 < rows["1-1", 1]["risk"]
    assert (rows["1-1", 1]["expected_risk"], rows["1-1", 1]["matches"]) == (None, None)
    assert "Choi distance" in repr(grown)
    assert "learns the noise" not in repr(grown)
    labels = plots.plot_risk(grown, x="samples").get_legend().get_texts()
    assert any("network 1-1" in label.get_text() for label in labels)


def test_a_channel_from_a_file_with_both_networks(inline, tmp_path):
    np.save(tmp_path / "channel.npy", Kraus(leaky_channel(1, 1)).data)
    (tmp_path / "study.yaml").write_text(
        "target: channel.npy\nwidths: [1-2-1, 2-1, null]\nrank: 2\namplitudes: equal\nseed: 1\n"
    )
    with pytest.warns(qnfl.Notice, match="network 2-1"):
        result = qnfl.sweep(tmp_path / "study.yaml", tmp_path / "out")
    circuit, network = sorted(result.summary, key=lambda row: row["widths"] or "")
    assert circuit["risk"] == pytest.approx(circuit["least_risk"], abs=1e-5)
    assert circuit["success_share"] == 1
    assert network["choi_distance"] < 1e-3
    assert "least risk" in repr(result)
    assert result.replay(next(result.trials())).risk == next(result.trials())["risk"]


def test_noise_is_a_key_that_leaves_the_problems_as_they_are(inline, tmp_path):
    study = {"qubits": 2, "samples": 2, "noise": [0, 0.2], "repetitions": 2, "seed": 1}
    clean, noisy = qnfl.sweep(study, tmp_path).summary
    assert (clean["floor"], noisy["floor"]) == (0, pytest.approx(0.2**2 * 3 / 8))
    assert noisy["unconverged"] == 0
    assert noisy["risk"] == pytest.approx(clean["risk"], abs=0.01)


def test_the_table_says_that_a_networks_risk_holds_the_noise_that_it_learned(inline, tmp_path):
    study = {"widths": ["1-2-1", None], "qubits": 1, "samples": 5, "noise": 0.2, "seed": 1}
    result = qnfl.sweep(study, tmp_path)
    circuit, network = result.summary
    assert circuit["risk"] < 1e-4
    assert network["risk"] == pytest.approx(0.2 / 2, abs=1e-3)
    assert "A network learns the noise" in repr(result)
    both = qnfl.sweep(study | {"noise": [0, 0.2]}, tmp_path)  # whose networks differ in tol
    assert [line.split()[1] for line in repr(both).splitlines()[2:6]] == ["0.0", "0.2"] * 2


def test_pure_noise_is_skipped_before_any_shot(inline, tmp_path):
    study = {"qubits": 1, "noise": [0.1, 1], "backend": "aer_shots", "budget": 600, "seed": 1}
    with pytest.warns(qnfl.Notice, match="noise 1: .* teach nothing"):
        result = qnfl.sweep(study, tmp_path)
    assert [row["noise"] for row in result.summary] == [0.1]


def test_own_mixed_pairs(inline, tmp_path):
    study = {"data": mixed_problems()["mixed inputs"], "samples": [1, 2], "noise": 0.1, "seed": 1}
    one, two = qnfl.sweep(study, tmp_path).summary
    assert two["risk"] < 1e-5 < one["risk"]
    assert two["floor"] > 0
