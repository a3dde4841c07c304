"""What is added in one place works everywhere. `sitecustomize.py` holds the additions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PROGRAM = """
import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke, invoke_json
from tests.problems import problem
from tests.released.calls import STUDIES

data = problem(qubits=1, rank=2)
slow, fast = (qnfl.train(data, optimizer="downhill", rate=r, seed=1) for r in (0.3, 1.5))
assert slow.converged and fast.converged and len(fast.history) < len(slow.history)
assert qnfl.train(data, backend="aer_shots", overlap="all-ones", seed=1).risk < 0.02

one_qubit = ["train", "--qubits", 1, "--rank", 2, "--amplitudes", "equal", "--seed", 1]
run = invoke_json(*one_qubit, "--optimizer", "downhill", "--rate", 1.5, "--out", "run")
assert run["converged"] and run["optimizer"] == "downhill"
assert "rate is 1.5 there" in invoke(*one_qubit, "--optimizer", "downhill", "--out", "run")[2]
assert invoke_json(*one_qubit, "--backend", "aer_shots", "--overlap", "all-ones")["risk"] < 0.02

pinned = qnfl.sweep(STUDIES["study"], "study", workers=1)
assert pinned.ran < len(before := list(pinned.trials()))
toys = [
    {"qubits": 1, "rank": 2, "amplitudes": "equal", "optimizer": "downhill", "rate": [0.3, 1.5]},
    {"qubits": 1, "rank": 2, "amplitudes": "equal", "backend": "aer_shots", "overlap": "all-ones"},
]
grids = [*STUDIES["study"]["grids"], *toys]
study = qnfl.sweep({**STUDIES["study"], "rate": 1.0, "grids": grids}, "study", workers=1)
trials = list(study.trials())
assert study.ran == 6 and all(trial in trials for trial in before)
added = [trial for trial in trials if trial not in before]
assert max(trial["risk"] for trial in added) < 0.02
assert {row["rate"] for row in study.summary} == {0.3, 1.0, 1.5}
assert all(study.replay(trial).risk == trial["risk"] for trial in added)
"""


def test_a_method_an_overlap_test_and_a_key_work_in_train_the_command_and_a_pinned_study(tmp_path):
    shutil.copytree(HERE.parent / "released" / "format-1" / "study", tmp_path, dirs_exist_ok=True)
    path = os.pathsep.join([str(HERE.parent.parent), str(HERE)])
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
