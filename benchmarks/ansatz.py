"""Small ansatzes: how often default training succeeds, and what `analyze` says that they need.

python benchmarks/ansatz.py training [--runs 100]     needs bqskit
python benchmarks/ansatz.py samples
python benchmarks/ansatz.py analysis
"""

import argparse
import multiprocessing
import re
import statistics
import sys
import tempfile
import time
from functools import partial

from timing import duration, print_table, use_one_core

if "training" in sys.argv:
    use_one_core()

import numpy as np
from families import FAMILIES
from qiskit.circuit import library

import qnfl_qiskit as qnfl

SUCCESS = 1e-4
PATIENCE = 10


def timed(function):
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def samples_needed(family, ansatz):
    data = qnfl.random_training_set(family.target(ansatz, 0), samples=1, seed=0)
    return qnfl.analyze(data, ansatz).samples_needed


def bqskit_risk(data, ansatz, seconds, seed):
    """Start `instantiate` on the same pairs until the time is up, and at least once.

    It cannot share angles, so each gate has its own.
    """
    from bqskit import Circuit
    from bqskit.ir import gates
    from bqskit.qis import StateSystem, StateVector

    names = {"u": ["U3"], "cx": ["CNOT"], "xx_plus_yy": ["RXX", "RYY"]}
    flat, qubits = (
        ansatz.decompose(["EfficientSU2", "RealAmplitudes", "Interaction"]),
        ansatz.num_qubits,
    )
    circuit = Circuit(qubits)
    for step in flat.data:
        for name in names.get(step.name, [step.name.upper()]):
            gate = getattr(gates, f"{name}Gate")()
            if gate.num_params and not step.is_parameterized():
                gate = gates.ConstantUnitaryGate(gate.get_unitary(step.params))
            circuit.append_gate(gate, [qubits - 1 - flat.find_bit(q).index for q in step.qubits])
    pairs = zip(data.inputs, data.outputs, strict=True)
    system = StateSystem({StateVector(a.data): StateVector(b.data) for a, b in pairs})
    rng, found, spent = np.random.default_rng(seed + 10**6), [], 0.0
    while not found or spent < seconds:
        start = int(rng.integers(2**31))
        spent += timed(lambda start=start: circuit.instantiate(system, seed=start))[1]
        found.append(circuit.get_unitary().numpy)
    return qnfl.risk(data.target, min(found, key=data.loss_of)), spent / len(found)


def bqskit_share(problems, ansatz):
    """In a process of its own, since a start cannot be interrupted."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            runs = [
                pool.apply_async(bqskit_risk, [data, ansatz, *more]).get(PATIENCE)
                for data, *more in problems
            ]
        except multiprocessing.TimeoutError:
            return "no start ended", f"over {PATIENCE} s"
    risks, starts = zip(*runs, strict=True)
    return f"{np.mean(np.array(risks) < SUCCESS):.0%}", duration(statistics.median(starts))


def training_rows(families, runs):
    for name, family in families.items():
        ansatz = family.ansatz()
        samples = family.samples or samples_needed(family, ansatz) + 1
        problems, ours, single = [], [], []
        for seed in range(runs):
            data = qnfl.random_training_set(family.target(ansatz, seed), samples, seed=seed)
            result, spent = timed(partial(qnfl.train, data, ansatz, seed=seed))
            problems.append((data, spent, seed))
            ours.append(result.risk < SUCCESS)
            single.append(ours[-1] and result.starts == 1)
        median = duration(statistics.median(spent for _, spent, _ in problems))
        theirs = bqskit_share(problems[: runs // 5], ansatz)
        shares = f"{np.mean(single):.0%}", f"{np.mean(ours):.0%}"
        yield name, ansatz.num_parameters, samples, *shares, median, *theirs


def samples_rows(families):
    """The risk has fallen where its median over eight trials is below 1e-4."""
    for name, family in families.items():
        if family.samples:
            continue
        ansatz = family.ansatz()
        fewest = samples_needed(family, ansatz)
        study = {"target": family.target(ansatz, 1), "ansatz": ansatz, "repetitions": 8, "seed": 1}
        with tempfile.TemporaryDirectory() as out:
            rows = qnfl.sweep(
                {**study, "samples": range(1, fewest + 2)}, out, progress=False
            ).summary
        fallen = [row["samples"] for row in rows if row["median_risk"] < SUCCESS]
        yield name, fewest, min(fallen, default=f"more than {fewest + 1}")


def analysis_rows():
    str(qnfl.analyze(qnfl.random_training_set(qnfl.random_target(2, 1), 1), layers=1))
    cases = {
        "8 qubits, 208 angles, 1 sample": (library.efficient_su2(8, reps=12), 1, 1),
        "8 qubits, 208 angles, 1 sample of rank 256": (library.efficient_su2(8, reps=12), 1, 256),
        "6 qubits, 7,200 angles, 8 samples of rank 2": (qnfl.u3_cnot_ansatz(6, 400), 8, 2),
    }
    for name, (ansatz, samples, rank) in cases.items():
        data = qnfl.random_training_set(qnfl.random_target(ansatz.num_qubits, 1), samples, rank)
        yield name, duration(timed(lambda d=data, a=ansatz: str(qnfl.analyze(d, a)))[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("table", choices=["training", "samples", "analysis"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--families", default="", help="a regular expression for their names")
    options = parser.parse_args()
    chosen = {name: each for name, each in FAMILIES.items() if re.search(options.families, name)}
    if options.table == "training":
        header = [
            "family",
            "angles",
            "samples",
            "first start",
            "default",
            "median time",
            "BQSKit",
            "one start of its",
        ]
        print_table(header, training_rows(chosen, options.runs))
    elif options.table == "samples":
        print_table(["family", "samples_needed", "the risk falls at"], samples_rows(chosen))
    else:
        print_table(["analyze", "time"], analysis_rows())
