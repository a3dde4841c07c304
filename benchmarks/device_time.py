"""Jobs and device time by IBM's rule, with and without sharing and packing, on fake_fez.

plans      the paper's experiments at 2 and 3 qubits, priced and not run
rehearsal  the experiments at 2 qubits, run by `qnfl reproduce device` in a new process
training   one training at 4 qubits, on one place and side by side
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import duration, print_table

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.packing.demand import Forecast
from qnfl_qiskit.backends.timing import SECONDS_PER_JOB, estimate_seconds
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.papers.mandl import experiment_grids
from qnfl_qiskit.studies.definition import read_study
from qnfl_qiskit.studies.points import plan_points
from qnfl_qiskit.studies.trials import Experiment, Trial

DEVICE = "fake_fez"


def planned(qubits, overlap, repetitions, compiled):
    """Every trial has its own plan. Only the first few of a point have their own circuits."""
    keys = {"qubits": qubits, "backend": DEVICE, "amplitudes": "equal", "overlap": overlap}
    study = read_study({**keys, "grids": experiment_grids(qubits), "seed": 1})
    experiment = Experiment(study.seed, study.backends, study.sources)
    runner, later, alone = resolve_backend(DEVICE).open(Work()), [], 0.0
    for point in plan_points(study)[0]:
        circuits, pause = [], []
        for repetition in range(repetitions):
            setup = experiment.setup_of(Trial(point, repetition))
            plan = setup.method.plan(setup.objective())
            if repetition < compiled:
                circuits.append(runner.compiler.compile(plan.circuits.build()))
                pause.append(estimate_seconds(circuits[-1], runner.target, jobs=0, shots=1))
            later.append(Forecast(circuits[repetition % compiled], plan.batches, False))
            alone += plan.jobs * SECONDS_PER_JOB + plan.shots * pause[repetition % compiled]
    jobs = sum(each.ends[-1] for each in later)
    cells = [f"{jobs:,} jobs, {alone:,.0f} s"]
    for packs in (False, True):
        price = runner.price([], later, packs)
        cells.append(f"{price.load.jobs} job{'s' * (price.load.jobs > 1)}, {price.seconds:,.0f} s")
    return [qubits, overlap, len(later), *cells, f"{alone / price.seconds:.0f}"]


def plans(options):
    header = ["Qubits", "Overlap", "Trials", "One by one", "Shared", "Shared and packed", "Ratio"]
    cases = [
        (qubits, overlap) for qubits in (2, 3) for overlap in ("destructive-swap", "randomized")
    ]
    print_table(header, (planned(*case, options.repetitions, options.compiled) for case in cases))


def rehearsal(options):
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qnfl_qiskit", "reproduce", "device", "--json", "--quiet"]
        command += ["--qubits", options.qubits, "--repetitions", options.repetitions]
        began = time.perf_counter()
        done = subprocess.run(
            [*map(str, command), "--seed", str(options.seed), "--out", folder],
            check=True,
            stdout=subprocess.PIPE,
        )
        seconds, result = time.perf_counter() - began, json.loads(done.stdout)
    points = [row for row in result["summary"] if row["total_shots"]]
    allowed = [4 * row["risk_stderr"] + 0.02 for row in points]
    apart = [abs(row["risk"] - row["expected_risk"]) for row in points]
    worst = max(row["risk"] for row in points if row["expected_risk"] == 0)
    row = {
        "Qubits": options.qubits,
        "Jobs": result["jobs"],
        "Device time": f"{result['qpu_seconds']:.0f} s",
        "Within 4 SE + 0.02": f"{sum(map(float.__le__, apart, allowed))} of {len(points)}",
        "Marked unresolved": len(result["unresolved"]),
        "Worst risk where 0 is expected": f"{worst:.3f}",
        "Wall time": duration(seconds),
    }
    print_table(list(row), [row.values()])


def trained(backend, overlap, targets, entries):
    runs = []
    for seed in range(targets):
        target = qnfl.random_target(4, seed)
        data = qnfl.random_training_set(target, 1, 16, amplitudes="equal", seed=seed)
        run = qnfl.train(data, backend=backend, backends=entries, overlap=overlap, seed=seed)
        runs.append((run.shots, run.qpu_seconds - run.jobs * SECONDS_PER_JOB, run.risk))
    return list(map(statistics.median, zip(*runs, strict=True)))


def training(options):
    def rows(entries):
        for overlap in ("destructive-swap", "randomized"):
            one, packed = (trained(b, overlap, options.targets, entries) for b in ("one", DEVICE))
            cells = [f"{seconds:.1f} s, {risk:.4f}" for _, seconds, risk in (one, packed)]
            yield [overlap, f"{one[0]:,.0f}", *cells, f"1 / {one[1] / packed[1]:.1f}"]

    header = ["Overlap", "Shots", "One place: time, risk", "Side by side: time, risk", "Time"]
    with TemporaryDirectory() as folder:
        entries = Path(folder, "backends.yaml")
        entries.write_text(f"one: {{type: fake, device: {DEVICE}, max_copies: 1}}")
        print_table(header, rows(entries))


if __name__ == "__main__":
    parts = {"plans": plans, "rehearsal": rehearsal, "training": training}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=parts, help="by default all")
    parser.add_argument("--repetitions", type=int, default=20)
    parser.add_argument("--compiled", type=int, default=2, help="trials a point, for plans")
    parser.add_argument("--qubits", type=int, default=2, help="for the rehearsal")
    parser.add_argument("--seed", type=int, default=1, help="for the rehearsal")
    parser.add_argument("--targets", type=int, default=1, help="for the training")
    arguments = parser.parse_args()
    for name in [arguments.part] if arguments.part else parts:
        parts[name](arguments)
