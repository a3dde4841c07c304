import io

import pytest

from qnfl_qiskit.papers import mandl_device
from qnfl_qiskit.papers.mandl import experiment_grids
from qnfl_qiskit.plots.device_paper import experiments_figure
from tests.cli.invoke import invoke, invoke_json

pytestmark = pytest.mark.usefixtures("inline")

RING = "too few trials converged"


@pytest.fixture
def few_points(monkeypatch):
    """One point of each experiment, all of rank 1, so that one circuit is routed."""
    last = {"structure": "varying-rank", "rank": 1, "samples": 1}
    grids = [last, *(grid for grid in experiment_grids(2) if grid["rank"] == 1)]
    monkeypatch.setattr(mandl_device, "experiment_grids", lambda _: grids)


def test_the_rehearsal_shares_two_jobs_asks_nothing_and_can_be_extended(tmp_path, few_points):
    (file := tmp_path / "backends.yaml").write_text("mine: {type: fake, device: fake_fez}")
    out = tmp_path / "out"
    command = ["reproduce", "device", "--budget", 9000, "--seed", 1, "--out", out]
    other, command = [*command, "--backend", "fake_torino"], [*command, "--backend", "mine"]
    command += ["--backends", file]
    status, text, errors = invoke(*command, "--repetitions", 2)
    assert (status, errors.count("Plan for a rehearsal"), "[y/N]" in errors) == (0, 1, False)
    assert "This plan covers 6 trials" in errors
    text = " ".join(text.split())
    assert "s of device time (estimated)" in text
    assert "Ran 6 trials on the backend mine and 6 trials on the backend exact" in text
    assert "6 trainings by destructive-swap" in text
    assert "3 of the 3 points lie within 4 standard errors plus 0.02" in text
    assert "shared 2 jobs" in text
    for name in ("experiments", "chip"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mandl_device, "draw_paper", lambda _: [])
        result = invoke_json(*command, "--repetitions", 3)
    assert (result["ran"], result["jobs"]) == (6, 4)
    assert 8 < result["qpu_seconds"] < 8 + 9 * 9000 * 250e-6 / 5
    assert "different work" in invoke(*other)[2]

    def legend(ringed):
        figure = experiments_figure(result["summary"], ringed)
        return [text.get_text() for text in figure.legends[0].get_texts()]

    assert legend([])[-1] == "lower bound"
    assert legend(result["summary"][:1])[-1] == RING


def test_a_real_device_gets_one_plan_and_one_question(tmp_path, ibm, few_points, monkeypatch):
    monkeypatch.setattr(mandl_device, "draw_paper", lambda _: [])
    command = "reproduce device --backend ibm --overlap randomized --repetitions 1 --budget 30"
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    status, _, errors = invoke(*command.split(), "--out", tmp_path)
    assert (status, errors.count("Plan for"), errors.count("[y/N]"), ibm.jobs) == (2, 1, 1, [])
    status, text, _ = invoke(*command.split(), "--out", tmp_path)
    assert (status, len(ibm.jobs)) == (0, 1)
    text = " ".join(text.split())
    assert "Too few trials converged at 3 points, marked unresolved: 3 of 3 did not" in text
    assert "says why: Not converged" in text
    assert "(estimated)" not in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("device --qubits 4", "at most 3"),
        ("device --backend exact", "takes no shots"),
        ("device --optimizer adam", "--optimizer is for reproduce qnfl only"),
        ("--backend fake_fez", "--backend is for reproduce device only"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(tmp_path, words, cause):
    status, _, errors = invoke("reproduce", *words.split(), "--out", tmp_path / "out")
    assert (status, cause in errors, (tmp_path / "out").exists()) == (2, True, False)
