import numpy as np
import pytest

from qnfl_qiskit.dqnn.methods import Ascent
from qnfl_qiskit.papers import hiesmayr as dqnn_paper
from qnfl_qiskit.plots import figure
from tests.cli.invoke import invoke, invoke_json


def test_reproduction_scaled_down(tmp_path, monkeypatch):
    smaller = {"_PROPERTIES_ROUNDS": 40, "_PAIR_COUNTS": (70, 1000), "_LBFGS_STEPS": 100}
    for name, value in {**smaller, "_FRESH_PAIRS": 2000, "_RAY_POINTS": 11}.items():
        monkeypatch.setattr(dqnn_paper, name, value)
    monkeypatch.setattr(Ascent, "max_iterations", 10)
    monkeypatch.setattr(figure, "_PNG_DPI", 40)

    result = invoke_json("reproduce", "dqnn", "--out", tmp_path, "--seed", 1)
    _, fast, stopped, _, *converged = result["experiments"]
    assert fast["validation_cost"] > 1 - 1e-10
    assert 0.91 <= stopped["cost"] < 0.92 < 0.96 < stopped["baseline"]
    assert [row["name"] for row in converged if row["beats_baseline"]] == [
        "B, pure, 2 copies",
        "B, mixed, 2 copies",
    ]
    names = {"commutators", "baseline", *(f"figure-{number}" for number in range(3, 8))}
    assert {path.stem for path in tmp_path.glob("*.png")} == names

    curves = np.load(tmp_path / "curves.npz")
    lengths, together = curves["training_ray"][:2]
    assert together[2] == pytest.approx(stopped["cost"])
    assert (lengths[2], together.argmax()) == (0, 4)  # the step taken is the best on the ray
    assert curves["updates"].shape == (40, 64)
    assert curves["training_errors"].sum(axis=2) == pytest.approx(np.zeros((3, 70)), abs=1e-12)

    drawn = []
    monkeypatch.setattr(figure, "save_figure", lambda _, path: drawn.append(path.name) or [path])
    assert invoke("plot", tmp_path)[0] == 0
    assert set(drawn) == names
