"""The paper-size `qnfl train` as a whole command, and what a second core gives the engine.

python benchmarks/start_to_exit.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from timing import ONE_THREAD, duration, median_seconds, print_table

TRAIN = (
    "-m qnfl_qiskit train --qubits 6 --layers 400 --structure varying-rank --rank 2 --samples 32 "
    "--seed 1 --out run"
)
OTHERS = (
    "--qubits 8 --rank 256",
    "--qubits 12 --samples 1",
    "--qubits 1 --rank 2 --backend aer_shots --budget 100000000",
    "--qubits 2 --rank 4 --backend fake_fez",
    "--qubits 3 --rank 8 --backend fake_fez",
)


def run(arguments, **variables):
    """The seconds and peak megabytes of a Python process, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | ONE_THREAD | variables,
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - began, usage.ru_maxrss / 1024


def commands():
    with tempfile.TemporaryDirectory() as cache:
        first = run(TRAIN.split(), NUMBA_CACHE_DIR=cache)
        pairs = [
            (run(["-c", "import qiskit_aer"]), run(TRAIN.split(), NUMBA_CACHE_DIR=cache))
            for _ in range(5)
        ]
    aer, later = (statistics.median_low(side) for side in zip(*pairs, strict=True))
    rows = {"`import qiskit_aer`": aer, "the command": later, "its first run, compiling": first}
    for name, (seconds, megabytes) in rows.items():
        yield name, duration(seconds), f"{seconds / aer[0]:.1f}", f"{megabytes:.0f} MB"


def others():
    for command in OTHERS:
        with tempfile.TemporaryDirectory() as cache:
            arguments = f"-m qnfl_qiskit train {command} --seed 1".split()
            first, later = (run(arguments, NUMBA_CACHE_DIR=cache) for _ in range(2))
        yield f"`{command}`", duration(later[0]), f"{later[1]:.0f} MB", duration(first[0])


def cores():
    import numba
    import numpy as np

    import qnfl_qiskit as qnfl

    for qubits in (6, 7):
        data = qnfl.random_training_set(qnfl.random_target(qubits, 1), 1, 2**qubits, seed=1)
        times = []
        for threads in (1, 2):
            numba.set_num_threads(threads)
            loss = qnfl.FidelityLoss(data)
            x = np.random.default_rng(0).uniform(0, 6, loss.num_parameters)
            times.append(median_seconds(lambda loss=loss, x=x: loss.value_and_gradient(x), 9, 2))
            times.append(median_seconds(lambda data=data: qnfl.train(data, seed=1), 3, 2))
        for name, one, two in zip(
            ("loss and gradient", "`train`"), times[:2], times[2:], strict=True
        ):
            yield f"{name}, {qubits} qubits", duration(one), duration(two), f"{one / two:.2f}"


if __name__ == "__main__":
    print_table(["Process", "Time", "In imports of Aer", "Peak memory"], commands())
    print_table(["`qnfl train`", "Time", "Peak memory", "First run"], others())
    print_table(["k = d, default depth", "One core", "Two cores", "Ratio"], cores())
