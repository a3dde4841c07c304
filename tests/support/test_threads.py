"""Each test has a process of its own, since libraries start their threads once."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")

WORK_BEFORE_AND_AFTER_A_FORK = """
import multiprocessing
import numpy as np
import qnfl_qiskit as qnfl
from qnfl_qiskit.compiling.routing import find_route

def loss(backend, qubits, rank, layers):
    data = qnfl.random_training_set(qnfl.random_target(qubits, 1), 1, rank, seed=2)
    ansatz = qnfl.u3_cnot_ansatz(qubits, layers)
    return qnfl.FidelityLoss(data, ansatz, backend, seed=3)(np.ones(ansatz.num_parameters))

# Each is large enough for its threads: the transpiler's, Aer's and the engine's.
cases = [("fake_guadalupe", 3, 1, 2), ("aer_shots", 4, 16, 1), ("exact", 6, 64, 40)]
before = [loss(*case) for case in cases]
find_route.cache_clear()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.starmap_async(loss, cases).get(timeout=120) == before
"""


def run_python(*arguments, **variables):
    """Return standard error. The settings that this process has made are not handed on."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "QISKIT_"))}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[2],
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_forked_process_gets_the_results_of_its_parent():
    run_python("-c", WORK_BEFORE_AND_AFTER_A_FORK, RAYON_NUM_THREADS="2", NUMBA_NUM_THREADS="2")


def test_aers_threads_do_not_spin():
    command = ("-m", "qnfl_qiskit", "train", "--qubits", "1")
    settings = run_python(*command, OMP_DISPLAY_ENV="VERBOSE")
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", settings)) == {"0"}
