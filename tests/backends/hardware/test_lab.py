"""The backend `type: files`, with Qiskit as the lab."""

import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm2

import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke
from tests.oracle import outcome_probabilities
from tests.problems import problem

JOB = Path("run/lab/job-1")


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("backends.yaml").write_text("lab:\n  type: files\n")


def counts_for(folder):
    rng, job, counts = np.random.default_rng(0), json.loads((folder / "job.json").read_text()), {}
    for name, bits in job["bits"].items():
        probabilities = outcome_probabilities(qasm2.load(folder / f"{name}.qasm"))
        shots = rng.multinomial(job["shots"] + rng.integers(3), probabilities)
        counts[name] = {f"{key:0{bits}b}": int(count) for key, count in enumerate(shots) if count}
    return counts


def train(budget=1500):
    options = {"overlap": "randomized", "budget": budget, "progress": False}
    return qnfl.train(problem(1, 2), backend="lab", seed=1, out="run", **options)


def test_the_same_command_goes_on_once_the_counts_are_there():
    command = [
        "train",
        "--qubits",
        "2",
        "--rank",
        "4",
        "--amplitudes",
        "equal",
        "--backend",
        "lab",
        "--out",
        "run",
    ]
    for job in (JOB, JOB, JOB.with_name("job-2")):
        if job != JOB:
            (JOB / "counts.json").write_text(json.dumps(counts_for(JOB)))
        status, _, stderr = invoke(*command)
        assert (status, str(job / "counts.json") in stderr) == (3, True)
    (job / "counts.json").write_text(json.dumps(list(counts_for(job).values())), "utf-16")
    assert invoke(*command)[0] == 0
    result = qnfl.load_result("run")
    assert (result.converged, result.jobs) == (True, 2)
    assert result.risk < 0.01


def test_wrong_or_missing_counts_are_named_and_can_be_mended():
    with pytest.raises(qnfl.Waiting):
        train()
    right = counts_for(JOB)
    second = "job-1-002"
    wrong = {
        "lacks the counts of 'job-1-002'": {k: v for k, v in right.items() if k != second},
        "names 'job-2-001'": {**right, "job-2-001": {}},
        "lists the counts of 1 circuit": [right[second]],
        "job-1-002: the outcome '011' is no string of 2 bits": {**right, second: {"011": 4}},
        "not probabilities": {**right, second: {"01": 0.5, "10": 0.5}},
        "count -1": {**right, second: {"01": -1}},
        "job-1-002: there is no shot": {**right, second: {}},
        "not valid JSON": str(right),
        "'01' repeats": '{"job-1-001": {"01": 1, "01": 2}}',
    }
    for message, content in wrong.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (JOB / "counts.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            train()
    right[second] = {hex(int(key, 2)): count for key, count in right[second].items()}
    (JOB / "counts.json").write_text(json.dumps(right))
    assert train().risk < 0.02
    assert list(JOB.parent.iterdir()) == [JOB]


def test_counts_that_change_or_repeat_are_named_and_a_result_outlasts_a_waiting_top_up():
    with pytest.raises(qnfl.Waiting):
        train()
    right = list(counts_for(JOB).values())
    (JOB / "counts.json").write_text(json.dumps(right))
    first = train()
    with pytest.raises(qnfl.Waiting):
        train(3000)
    assert qnfl.refit("run", seed=1).counts.shots == qnfl.load_result("run").shots == first.shots
    second = JOB.with_name("job-2")
    (second / "counts.json").write_text(json.dumps(right))
    with pytest.raises(ValueError, match="repeats the counts of job-1"):
        train(3000)
    (second / "counts.json").write_text(json.dumps(counts_for(second)))
    assert train(3000).jobs == train(3000).jobs == 2
    (JOB / "counts.json").write_text(json.dumps(right[::-1]))
    with pytest.raises(ValueError, match="has changed since it was read"):
        train(3000)
