"""Reproduce the paper, time it, and print its table for docs/paper.md."""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from timing import print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qubits", type=int, default=6)
    parser.add_argument("--repetitions", type=int, default=200)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="a new folder, to keep the figures")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        out = options.pop("out") or scratch
        began = time.perf_counter()
        from qnfl_qiskit.papers.mandl import reproduce

        result = reproduce(out, **options)
        seconds = time.perf_counter() - began
        print_risks(result)
        print_times(result, seconds, options["workers"])


def print_risks(result):
    from qnfl_qiskit.papers.mandl import FIGURES
    from qnfl_qiskit.studies.wording import distance_cell
    from qnfl_qiskit.support.display import format_number

    series = defaultdict(list)
    for row in result.points:
        figure = FIGURES[row["structure"]]
        label = f"Fig. {figure}, " + (f"rank {row['rank']}" if figure == 3 else row["structure"])
        risk = f"{row['risk']:.0e}" if row["risk"] < 1e-4 else format_number(row["risk"])
        against = "" if row["distance"] == 0 else f" / {format_number(row['expected_risk'])}"
        series[label].append(f"{risk}{against} ({distance_cell(row)})")
    sizes = sorted({row["samples"] for row in result.points})
    header = ["mean / expected risk (distance)", *(f"t = {size}" for size in sizes)]
    print_table(header, ([label, *cells] for label, cells in series.items()))
    print("\n" + "\n\n".join(repr(result).split("\n\n")[2:-1]))


def print_times(result, seconds, workers):
    from qnfl_qiskit.optimize.adam import PROTOCOL_STEPS
    from qnfl_qiskit.studies.result import clock, total

    trials = list(result.trials())
    ours = [trial for trial in trials if trial["optimizer"] != "adam"]
    protocol = [trial for trial in trials if trial["optimizer"] == "adam"]
    # A step's cost depends on the known dimension, and the protocol's trials cover every one.
    per_step = defaultdict(list)
    for trial in protocol:
        per_step[trial["known_dimension"]].append(trial["training_seconds"] / trial["evaluations"])
    like_for_like = PROTOCOL_STEPS * sum(fmean(per_step[each["known_dimension"]]) for each in ours)

    def on_all_workers(label, cpu_seconds):
        return label, clock(cpu_seconds / workers), clock(cpu_seconds)

    print_table(
        ["", f"on {workers} workers", "summed over the workers"],
        [
            ("the whole command, with its figures", clock(seconds), ""),
            on_all_workers(f"{len(ours):,} trainings with `conditioned`", total(ours, "seconds")),
            on_all_workers(f"{len(protocol)} by the authors' protocol", total(protocol, "seconds")),
            on_all_workers(
                f"like for like: all {len(ours):,} with {PROTOCOL_STEPS:,} Adam steps each, "
                "estimated from those",
                like_for_like,
            ),
        ],
    )
    print_table(["one trial", "data and analysis", "training"], data_against_training(result))


def data_against_training(result):
    """`train` analyses the data on first use, so here that is done, and timed, beforehand."""
    import numba
    from threadpoolctl import threadpool_limits
    from timing import duration, median_seconds

    import qnfl_qiskit as qnfl

    numba.set_num_threads(1)
    first = result.points[0]
    qubits, d = first["qubits"], 2 ** first["qubits"]
    for rank, samples in ((1, 1), (2, d // 2), (d, d)):

        def analysed(rank=rank, samples=samples):
            target = qnfl.random_target(qubits, seed=1)
            data = qnfl.random_training_set(target, samples, rank, "varying-rank", seed=1)
            qnfl.analyze(data)
            return data

        with threadpool_limits(1):
            data = analysed()
            times = (
                median_seconds(analysed),
                median_seconds(lambda data=data: qnfl.train(data, layers=first["layers"], seed=1)),
            )
        yield f"rank {rank}, t = {samples}", *map(duration, times)


if __name__ == "__main__":
    main()
