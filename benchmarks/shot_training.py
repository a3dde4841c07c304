"""Risk, shots and jobs of training on shots: the likelihood fit beside SPSA and NFT.

Each figure is a median over Haar-random targets. Shots and jobs include the last measurement.
"""

import argparse
import statistics
import time

from timing import duration, print_table, use_one_core

use_one_core()

import qnfl_qiskit as qnfl  # noqa: E402

# Qubits, rank, samples, backend and budget.
CASES = [
    (2, 4, 1, "aer_shots", 3000),
    (2, 4, 1, "fake_fez", 5000),
    (2, 1, 8, "aer_shots", 8000),
    (3, 8, 1, "aer_shots", 15000),
]
COLUMNS = ["Data", "Backend", "Method", "Shots", "Jobs", "Risk", "Worst risk", "CPU time"]


def measure(case, method, targets, **options):
    qubits, rank, samples, backend, _ = case
    runs = []
    for seed in range(targets):
        target = qnfl.random_target(qubits, seed)
        data = qnfl.random_training_set(target, samples, rank, amplitudes="equal", seed=seed)
        began = time.process_time()
        result = qnfl.train(data, backend=backend, seed=seed, progress=False, **options)
        runs.append((result.shots, result.jobs, result.risk, time.process_time() - began))
    shots, jobs, risk, seconds = map(statistics.median, zip(*runs, strict=True))
    data = f"{qubits} qubits, {samples} of rank {rank}"
    risks = [f"{value:.4f}" for value in (risk, max(run[2] for run in runs))]
    return [data, backend, method, f"{shots:,.0f}", f"{jobs:,.0f}", *risks, duration(seconds)]


def rows(targets, loop_targets):
    for case in CASES:
        budget = case[-1]
        yield measure(case, "likelihood, defaults", targets)
        yield measure(case, "likelihood", targets, budget=budget)
        for loop in ("spsa", "nft") if loop_targets else ():
            yield measure(case, loop, loop_targets, optimizer=loop, budget=budget)
            if case is CASES[0]:
                yield measure(case, loop, loop_targets, optimizer=loop, budget=20 * budget)
    for overlap in ("compute-uncompute", "ancilla-swap"):
        yield measure(CASES[0], f"likelihood, {overlap}", targets, overlap=overlap)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=20, help="for the likelihood fit")
    parser.add_argument("--loop-targets", type=int, default=20, help="for SPSA and NFT; 0 skips")
    arguments = parser.parse_args()
    print_table(COLUMNS, rows(arguments.targets, arguments.loop_targets))
