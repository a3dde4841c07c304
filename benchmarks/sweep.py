"""What a sweep adds to its trainings: two workers against one, many small trials, a rerun."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from timing import duration, print_table


def run_sweep(study, out, workers):
    """Return the command's seconds, its result, and the peak memory of its processes together."""
    file = out.with_suffix(".yaml")
    file.write_text(json.dumps({**study, "seed": 1}))
    command = ["-m", "qnfl_qiskit", "sweep", file, "--out", out, "--workers", workers, "--json"]
    began, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as process:
        while True:
            try:
                output = process.communicate(timeout=0.5)[0]
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
    return time.perf_counter() - began, json.loads(output), peak


def scaling(folder, repetitions):
    study = {"qubits": 6, "rank": [4, 64], "samples": 16, "repetitions": repetitions}
    one = None
    for workers in (1, 2):
        seconds, result, _ = run_sweep(study, folder / f"workers-{workers}", workers)
        one = one or seconds
        yield workers, result["trials"], duration(seconds), f"{one / seconds:.2f}"


def small_trials(folder, most):
    for trials in (most // 10, most):
        study = {"qubits": 2, "rank": [1, 2], "samples": [1, 2], "repetitions": trials // 4}
        seconds, result, peak = run_sweep(study, folder / f"small-{trials}", 2)
        training = sum(point["training_seconds"] for point in result["summary"])
        again = run_sweep(study, folder / f"small-{trials}", 2)[0]
        share = f"{training / (2 * seconds):.0%}"
        yield f"{trials:,}", duration(seconds), share, f"{peak / 1e6:,.0f} MB", duration(again)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=400, help="of two six-qubit points")
    parser.add_argument("--small-trials", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run_sweep({"qubits": 6}, folder / "warm-up", 1)
        header = ["workers", "six-qubit trials", "start to exit", "speed-up"]
        print_table(header, scaling(folder, options.repetitions))
        header = ["two-qubit trials, 2 workers", "start to exit", "share in `train`"]
        print_table(
            [*header, "peak memory", "run again"], small_trials(folder, options.small_trials)
        )


if __name__ == "__main__":
    main()
