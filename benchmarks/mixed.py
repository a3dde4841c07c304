"""Mixed states and channels: a unitary from mixed inputs, random channels, a network on shots."""

import argparse
import time
from statistics import mean, median, stdev

from timing import duration, print_table, use_one_core

use_one_core()

from qiskit.quantum_info import random_quantum_channel  # noqa: E402

import qnfl_qiskit as qnfl  # noqa: E402
from qnfl_qiskit import dqnn  # noqa: E402


def timed(function, *arguments, **options):
    """The result and its CPU time, which a busy machine leaves as it is."""
    began = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - began


def trained(qubits, seed, **design):
    """The time includes all that training works out from a fresh training set."""
    data = qnfl.random_training_set(qnfl.random_target(qubits, seed), **design, seed=seed)
    return timed(qnfl.train, data, seed=seed)


def two_input_rows(seeds):
    for qubits in range(2, 7):
        entangled = {"samples": 1, "rank": 2**qubits, "amplitudes": "equal"}
        mixed = {"samples": 2, "rank": 2**qubits, "structure": "mixed"}
        trained(qubits, seeds, **entangled), trained(qubits, seeds, **mixed)  # to compile
        runs = [[trained(qubits, s, **each) for each in (entangled, mixed)] for s in range(seeds)]
        base, own = (median(pair[side][1] for pair in runs) for side in (0, 1))
        worst = max(pair[1][0].risk for pair in runs)
        yield qubits, f"{worst:.1e}", duration(own), duration(base), f"{own / base:.1f}"


def one_input_rows(trials):
    for qubits in (2, 3, 4):
        design = {"samples": 1, "rank": 2**qubits, "structure": "mixed"}
        results = [trained(qubits, seed, **design)[0] for seed in range(trials)]
        risks = [result.risk for result in results]
        found = f"{mean(risks):.4f} ± {stdev(risks) / trials**0.5:.4f}"
        yield qubits, found, f"{results[0].expected_risk:.4f}"


def channel_rows(seeds):
    for qubits in (1, 2):
        d = 2**qubits
        designs = {
            f"{2 * d * d} random states": {"samples": 2 * d * d},
            "1 maximally entangled": {"samples": 1, "rank": d, "amplitudes": "equal"},
        }
        for name, design in designs.items():
            channels = (random_quantum_channel(d, seed=seed) for seed in range(seeds))
            sets = [qnfl.random_training_set(c, **design, seed=s) for s, c in enumerate(channels)]
            fits, times = zip(*(timed(dqnn.train, data, seed=1) for data in sets), strict=True)
            good = sum(f.distance < 1e-3 and t < 2 for f, t in zip(fits, times, strict=True))
            widths = "-".join(map(str, fits[0].network.widths))
            worst = f"{max(fit.distance for fit in fits):.1e}"
            spans = duration(median(times)), duration(max(times))
            yield widths, name, f"{good} of {seeds}", worst, *spans


def shot_rows(optimizer, seeds, **options):
    runs = []
    for seed in range(seeds):
        training, validation = dqnn.unitary_example(8, seed=seed)
        given = {"validation": validation, "backend": "fake_fez", "optimizer": optimizer}
        runs.append(timed(dqnn.train, training, widths=(2, 2), **given, **options, seed=seed))
    costs, (fit, _) = [fit.validation_cost for fit, _ in runs], runs[0]
    spent = f"{fit.jobs:,}", f"{fit.shots:,}", f"{fit.qpu_seconds:,.0f} s"
    cpu = duration(median(seconds for _, seconds in runs))
    yield optimizer, seeds, f"{median(costs):.4f}", f"{min(costs):.4f}", *spent, cpu


def main():
    parts = ["unitary", "channels", "shots", "loop", "long-loop"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="by default all but long-loop")
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    chosen = [options.part] if options.part else parts[:-1]

    if "unitary" in chosen:
        header = ["qubits", "worst risk", "two mixed inputs", "one entangled input", "ratio"]
        print_table(header, two_input_rows(options.seeds // 2))
        header = ["qubits", "mean risk of one mixed input", "expected"]
        print_table(header, one_input_rows(20 * options.seeds))
    if "channels" in chosen:
        header = ["widths", "inputs", "within 1e-3 and 2 s", "worst distance", "median", "longest"]
        print_table(header, channel_rows(options.seeds))
    header = ["optimizer", "runs", "validation cost", "worst", "jobs", "shots", "device", "CPU"]
    if "shots" in chosen:
        print_table(header, shot_rows("lbfgs", options.seeds // 2, budget=40_000))
    if "loop" in chosen:
        print_table(header, shot_rows("spsa", 1, budget=40_000, max_iterations=144))
    if "long-loop" in chosen:
        print_table(header, shot_rows("spsa", 1, max_iterations=1000))


if __name__ == "__main__":
    main()
