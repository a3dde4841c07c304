"""Runs that are killed, and folders that are damaged, lose nothing that cannot be made again."""

import json
import signal
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from qnfl_qiskit.backends.simulated.simulator import SimulatorRunner
from qnfl_qiskit.storage import checkpoints
from tests.problems import full_data
from tests.studies.helpers import ROOT

PAIRS, VALIDATION = dqnn.unitary_example(seed=1)
RUNS = {
    "circuit": partial(qnfl.train, full_data(3), optimizer="lbfgs", seed=1),
    "network": partial(dqnn.train, *PAIRS, validation=VALIDATION, uncertainty=True, seed=1),
    "shots": partial(
        qnfl.train, full_data(1), backend="aer_shots", optimizer="nft", max_iterations=9, seed=1
    ),
}
SIGNALLED = """
import os, sys
from tests.training.test_cut_short import RUNS, checkpoints

checkpoints.SECONDS_BETWEEN_SAVES = float(sys.argv[3])
stop = lambda now: now.step == 6 and os.kill(os.getpid(), int(sys.argv[2]))
RUNS["circuit"](out=sys.argv[1], callback=stop)
print("went on")
"""


class Killed(BaseException):
    """Unwinds without any saving, as a kill would end the process."""


def at_step_6(error):
    def callback(now):
        if now.step == 6:
            raise error

    return callback


def steps_of(run, **options):
    steps = []
    return run(callback=lambda now: steps.append(now.step), **options), steps


@pytest.mark.parametrize(("number", "interval"), [(signal.SIGTERM, 1e9), (signal.SIGKILL, 0)])
def test_a_signal_ends_the_process_and_the_run_goes_on_where_it_was(number, interval, tmp_path):
    command = [sys.executable, "-c", SIGNALLED, tmp_path, str(int(number)), str(interval)]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (-number, "", "")
    result, steps = steps_of(RUNS["circuit"], out=tmp_path)
    assert (steps[0], result.converged) == (6, True)
    np.testing.assert_allclose(result.history[:7], RUNS["circuit"]().history[:7], rtol=1e-9)
    assert not (tmp_path / "checkpoint").exists()


def test_a_killed_network_keeps_its_records(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(Killed):
        RUNS["network"](out=tmp_path, callback=at_step_6(Killed))
    (fit, steps), unbroken = steps_of(RUNS["network"], out=tmp_path), RUNS["network"]()
    assert (steps[0], fit.converged, len(fit.validation_history)) == (6, True, len(fit.history))
    np.testing.assert_allclose(fit.validation_history[:7], unbroken.validation_history[:7])
    assert fit.uncertainty[:6] == unbroken.uncertainty[:6]


@pytest.mark.parametrize(("error", "interval"), [(Killed, 0), (KeyboardInterrupt, 1e9)])
def test_simulated_shots_are_not_taken_twice(error, interval, tmp_path, monkeypatch):
    unbroken, simulated, simulate = RUNS["shots"](), [], SimulatorRunner._simulate
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", interval)
    try:
        RUNS["shots"](out=tmp_path, callback=at_step_6(error))
    except Killed:
        assert error is Killed
    monkeypatch.setattr(
        SimulatorRunner, "_simulate", lambda *job: simulated.append(job) or simulate(*job)
    )
    result = RUNS["shots"](out=tmp_path)
    assert (result.history, result.shots) == (unbroken.history, unbroken.shots)
    assert len(simulated) == unbroken.jobs - 7


@pytest.mark.parametrize("kind", RUNS)
def test_the_same_call_mends_any_file_that_was_cut_off(kind, tmp_path):
    first = RUNS[kind](out=tmp_path)
    files = [file for file in tmp_path.iterdir() if file.name not in ("run.json", ".lock")]
    assert len(files) >= 4
    for file in files:
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        with warnings.catch_warnings(action="ignore", category=qnfl.Notice):
            RUNS[kind](out=tmp_path)
        assert file.stat().st_size == len(whole)
        assert qnfl.load_result(tmp_path).history == first.history


@pytest.mark.parametrize("kind", ["circuit", "network"])
@pytest.mark.parametrize("damage", [{}, {"evaluations": "many"}])
def test_a_manifest_that_lacks_a_result_says_which(kind, damage, tmp_path):
    RUNS[kind](out=tmp_path)
    content = json.loads((tmp_path / "run.json").read_text())
    del content["results"]["evaluations"]
    content["results"] |= damage
    (tmp_path / "run.json").write_text(json.dumps(content))
    for call in (partial(RUNS[kind], out=tmp_path), partial(qnfl.load_result, tmp_path)):
        with pytest.raises(ValueError, match=r"run\.json is damaged.*evaluations"):
            call()
