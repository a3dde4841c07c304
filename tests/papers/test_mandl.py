import pytest

from qnfl_qiskit.papers import mandl as paper
from qnfl_qiskit.studies.definition import read_study
from qnfl_qiskit.studies.points import plan_points
from tests.cli.invoke import invoke, invoke_json
from tests.studies.helpers import read_csv

FIGURES = ["figure1", "figure3", "figure4", "figure5", "figure6", "outliers"]


def trials_by_optimizer(**size):
    points, skipped = plan_points(read_study(paper.paper_study(**size)))
    assert not skipped
    counts = dict.fromkeys((point["optimizer"] for point in points), 0)
    for point, repetitions in points.items():
        counts[point["optimizer"]] += repetitions
    return counts, {point["layers"] for point in points}


def test_the_default_is_the_papers_size_and_the_protocols_share_does_not_grow():
    assert trials_by_optimizer() == ({"conditioned": 8400, "adam": 56}, {400})
    assert trials_by_optimizer(repetitions=2000)[0]["adam"] == 56
    assert trials_by_optimizer(qubits=3, repetitions=1)[0] == {"conditioned": 24, "adam": 16}
    assert trials_by_optimizer(optimizer="adam") == ({"adam": 8400}, {400})


def test_a_small_reproduction_matches_theory_and_draws_every_figure(tmp_path, inline):
    status, text, _ = invoke(
        *["reproduce", "--qubits", "2", "--repetitions", "40", "--seed", "1", "--out"], tmp_path
    )
    assert status == 0
    assert "All 15 points lie within 4 standard errors" in text
    assert "600 trainings on the exact loss, by the optimizer conditioned" in text
    rows = read_csv(tmp_path / "summary.csv")
    (two_clusters,) = [r for r in rows if (r["structure"], r["rank"]) == ("orthogonal", "2")]
    assert float(two_clusters["expected_risk"]) == pytest.approx(0.40)
    assert float(two_clusters["bound"]) == pytest.approx(0.35)
    for name in FIGURES:
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")

    status, _, errors = invoke("reproduce", "--qubits", 3, "--out", tmp_path)
    assert status == 2
    assert "different work" in errors


def test_adam_runs_the_authors_protocol_throughout(tmp_path, inline, monkeypatch):
    monkeypatch.setattr(paper, "draw_paper", lambda _: [])
    options = "--qubits 2 --repetitions 1 --optimizer adam --seed 1 --out"
    result = invoke_json("reproduce", *options.split(), tmp_path)
    rows = read_csv(tmp_path / "trials.csv")
    assert result["trials"] == len(rows) == 15
    for row in rows:
        assert row["optimizer"] == "adam"
        assert row["evaluations"] == "1001" or float(row["loss"]) <= 0
        assert row["converged"] == str(float(row["loss"]) <= 1e-6)
