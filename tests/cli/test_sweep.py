"""`qnfl sweep`, `qnfl reproduce` and `qnfl plot`."""

from pathlib import Path

import pytest

from tests.cli.invoke import invoke, invoke_json
from tests.studies.helpers import inline, read_csv  # noqa: F401

COLUMNS = "structure qubits rank samples backend optimizer repetition loss risk expected_risk bound"


@pytest.mark.usefixtures("inline")
def test_a_sweep_names_skipped_points_and_is_drawn_again_from_its_store(tmp_path):
    study, out = tmp_path / "study.yaml", tmp_path / "out"
    study.write_text("qubits: 1\nrank: [1, 2, 3]\nrepetitions: 3\n")
    status, text, errors = invoke("sweep", study, "--out", out)
    assert status == 0
    assert "note: Skipping 1 impossible grid point:\n  rank 3: " in errors
    assert text.startswith("Study of 6 trials: random inputs, 1 qubit, 1 sample, backend exact")
    assert {*COLUMNS.split(), "converged"} <= set(read_csv(out / "trials.csv")[0])
    assert [row["rank"] for row in read_csv(out / "skipped.csv")] == ["3"]

    again = invoke_json("sweep", study, "--out", out)
    assert (again["trials"], again["ran"], len(again["summary"])) == (6, 0, 2)
    assert invoke("plot", out)[1].split() == [str(out / "risk.png"), str(out / "risk.pdf")]
    assert (out / "risk.pdf").stat().st_size > 1000
    assert "Did you mean 'rank'" in invoke("plot", out, "--x", "ranks")[2]


def test_a_run_is_drawn_from_its_folder(tmp_path):
    invoke_json("train", "--qubits", 1, "--out", tmp_path)
    figures = [Path(name) for name in invoke_json("plot", tmp_path)["figures"]]
    assert [path.name for path in figures] == ["loss.png", "loss.pdf", "phases.png", "phases.pdf"]
    assert all(path.is_file() for path in figures)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sweep missing.yaml --out out", "no such file"),
        ("sweep study.yaml --out out --workers 0", "workers must be at least 1"),
        ("reproduce --out out --qubits 1", "qubits must be at least 2"),
        ("reproduce --out out --qubits 12", "gates"),
        ("reproduce --out out --repetitions 0", "repetitions must be at least 1"),
        ("reproduce --out out --optimizer spsa", "Choose from: conditioned"),
        ("reproduce dqnn --out out --qubits 3", "--qubits is for reproduce qnfl and"),
        ("plot out", "is no folder"),
    ],
)
def test_bad_input_is_named_and_makes_no_folder(tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").write_text("qubits: 1")
    status, _, errors = invoke(*command.split())
    assert (status, Path("out").exists()) == (2, False)
    assert message in errors
