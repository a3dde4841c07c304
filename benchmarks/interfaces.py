"""Every command and public function, on a small input, a usual one and ten times that.

    python benchmarks/interfaces.py [functions] [commands]

Nothing is limited to one core here: these are the times that users meet.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import random_statevector, random_unitary
from timing import duration, median_seconds, print_table

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn

NAMES = (f"out-{number}" for number in itertools.count())


def data(qubits, samples, rank=3):
    target = qnfl.random_target(qubits, 7)
    return qnfl.random_training_set(target, samples, rank, amplitudes="equal", seed=7)


def rows(samples):
    pairs = data(5, samples)
    return [np.array([s.data for s in side]) for side in (pairs.inputs, pairs.outputs)]


def from_rows(samples, use=None):
    arguments = (*rows(samples), 5)
    return lambda: (use or id)(qnfl.TrainingSet(*arguments))


def stored_data(samples):
    pairs = data(5, samples)
    return lambda: (pairs.save("pairs.npz"), qnfl.TrainingSet.load("pairs.npz"))


def loss_call(pairs, ansatz, backend, method):
    loss = qnfl.FidelityLoss(pairs, ansatz, backend, seed=7)
    return partial(getattr(loss, method), np.linspace(0, 9, loss.num_parameters))


def new_ansatz(layers):
    depths = itertools.cycle(range(layers, layers + 20))  # more than are cached
    return lambda: qnfl.u3_cnot_ansatz(5, next(depths))


def gradient(layers):
    return loss_call(data(5, 11), qnfl.u3_cnot_ansatz(5, layers), "exact", "value_and_gradient")


def training(backend, qubits=2, rank=3, **options):
    return lambda samples: partial(
        qnfl.train, data(qubits, samples, rank), None, backend, **options
    )


def saved_run(layers):
    return qnfl.train(data(5, 11), layers=layers, max_iterations=5, out=next(NAMES)).folder


def evaluation(samples):
    return partial(qnfl.evaluate, qnfl.train(data(2, samples), for_device=True), "fake_torino")


def study(trials):
    return {"qubits": 3, "rank": [1, 3], "samples": [1, 2, 3, 5, 7], "repetitions": trials // 10}


def network_pairs(count):
    return dqnn.unitary_example(count, 1, seed=7)[0]


def network(layers):
    return dqnn.Network.random([2] * layers, seed=7)


def measured_run(qubits):
    return qnfl.train(data(qubits, 1, 2**qubits), backend="aer_shots", overlap="randomized", seed=7)


def chain(qubits):
    circuit = efficient_su2(qubits, reps=1, entanglement="pairwise")
    target = circuit.assign_parameters(np.sin(np.arange(circuit.num_parameters)) / 3)
    return qnfl.random_training_set(target, 12, structure="product", seed=7)


def noisy_data(samples):
    return data(3, samples, 1).with_noise(0.1)


# What is timed, what grows, its three sizes, and from a size the call.
FUNCTIONS = [
    ("random_training_set", "samples, 5 qubits", (3, 300, 3000), lambda t: partial(data, 5, t)),
    ("TrainingSet", "samples, 5 qubits", (3, 300, 3000), from_rows),
    ("TrainingSet, analyze", "samples, 5 qubits", (3, 300, 3000),
     partial(from_rows, use=lambda pairs: repr(qnfl.analyze(pairs)))),
    ("save, load", "samples, 5 qubits", (3, 300, 3000), stored_data),
    ("random_target", "qubits", (2, 7, 9), lambda n: partial(qnfl.random_target, n)),
    ("risk", "qubits", (2, 7, 9), lambda n: partial(qnfl.risk, *[qnfl.random_target(n)] * 2)),
    ("u3_cnot_ansatz", "layers, 5 qubits", (5, 150, 1500), new_ansatz),
    ("prepare_state", "qubits", (3, 7, 10),
     lambda n: partial(qnfl.prepare_state, random_statevector(2**n, seed=7), (n + 1) // 2)),
    ("FidelityLoss", "`efficient_su2` reps, 5 qubits", (5, 150, 1500),
     lambda reps: partial(qnfl.FidelityLoss, data(5, 11), efficient_su2(5, reps=reps))),
    ("value_and_gradient", "layers, 5 qubits", (5, 150, 1500), gradient),
    ("value_and_gradient, aer_statevector", "samples, 2 qubits", (1, 4, 40),
     lambda t: loss_call(data(2, t), None, "aer_statevector", "value_and_gradient")),
    ("estimate, aer_shots", "samples, 3 qubits", (1, 4, 40),
     lambda t: loss_call(data(3, t), None, "aer_shots", "estimate")),
    ("estimate, fake_torino", "samples, 2 qubits", (1, 4, 40),
     lambda t: loss_call(data(2, t), None, "fake_torino", "estimate")),
    ("train", "samples, 5 qubits", (3, 300, 3000), training("exact", 5)),
    ("train", "qubits, k = d", (3, 6, 7), lambda n: training("exact", n, 2**n)(1)),
    ("train, aer_shots", "samples, 2 qubits", (1, 4, 40), training("aer_shots")),
    ("train, fake_torino", "samples, 2 qubits", (1, 4, 40), training("fake_torino")),
    ("train, randomized", "samples, 3 qubits", (1, 4, 40),
     training("aer_shots", 3, overlap="randomized")),
    ("train, aer_statevector", "qubits, k = d", (2, 4, 5),
     lambda n: training("aer_statevector", n, 2**n)(1)),
    ("train, noisy pairs", "samples, 3 qubits", (8, 80, 800),
     lambda t: partial(qnfl.train, noisy_data(t))),
    ("train, 30 steps of 5 brick layers", "qubits", (14, 50, 500),
     lambda n: partial(qnfl.train, chain(n), layers=5, max_iterations=30)),
    ("refit", "qubits", (2, 4, 5), lambda n: partial(qnfl.refit, measured_run(n))),
    ("evaluate, the risk on fake_torino", "shots, 2 qubits", (400, 4000, 40000),
     lambda shots: partial(evaluation(2), risk=True, shots=shots)),
    ("load_result", "layers, 5 qubits", (5, 150, 1500),
     lambda layers: partial(qnfl.load_result, saved_run(layers))),
    ("evaluate, fake_torino", "samples, 2 qubits", (1, 4, 40), evaluation),
    ("shorten", "qubits, a Haar-random target", (2, 3, 4),
     lambda n: partial(qnfl.shorten, qnfl.random_target(n, 7), seed=7, progress=False)),
    ("sweep", "trials, 3 qubits", (10, 500, 5000),
     lambda trials: lambda: qnfl.sweep(study(trials), next(NAMES))),
    ("dqnn.train", "pairs", (5, 100, 1000), lambda z: partial(dqnn.train, *network_pairs(z))),
    ("dqnn.Network.cost", "layers", (2, 5, 50),
     lambda layers: partial(network(layers).cost, *network_pairs(20))),
    ("dqnn.Network.circuit", "layers", (2, 5, 50), lambda depth: lambda: network(depth).circuit()),
    ("dqnn.uncertainty", "pairs", (1, 20, 200),
     lambda z: partial(dqnn.uncertainty, network(3), *network_pairs(z))),
    ("dqnn.composite_parameters", "dimension", (4, 16, 64),
     lambda d: partial(dqnn.composite_parameters, random_unitary(d, seed=7).data)),
]  # fmt: skip

# In each command {0} is the size, and {1} a folder that the next ones share.
COMMANDS = [
    ("--help", "", [0]),
    ("backends", "", [0]),
    ("analyze --qubits 5 --rank 3 --samples {0}", "samples", (3, 300, 3000)),
    ("train --qubits 5 --rank 3 --samples 11 --layers {0} --out {1}-run", "layers", (5, 150, 1500)),
    ("plot {1}-run", "layers", (5, 150, 1500)),
    ("analyze --target {1}-run/circuit.qasm", "layers", (5, 150, 1500)),
    ("train --qubits 2 --rank 3 --samples {0} --for-device --out {1}-short", "samples", (1, 4, 40)),
    ("evaluate {1}-short --backend fake_torino", "samples", (1, 4, 40)),
    ("train --qubits 2 --rank 3 --samples {0} --backend fake_torino", "samples", (1, 4, 40)),
    ("transpile --qubits 2 --rank 3 --samples {0}", "samples", (1, 4, 40)),
    (
        "train --qubits 1 --rank 2 --backend aer_shots --budget {0} --out {1}-shots",
        "shots",
        (1000, 10**6, 10**7),
    ),
    ("shorten {1}-short", "samples", (1, 4, 40)),
    ("refit {1}-shots", "shots", (1000, 10**6, 10**7)),
    ("train --qubits {0} --samples 1", "qubits", (4, 10, 12)),
    ("sweep {0}.yaml --out {1}-study", "trials", (10, 500, 5000)),
    ("plot {1}-study", "trials", (10, 500, 5000)),
    ("reproduce --qubits 3 --repetitions {0} --out {1}-paper", "repetitions", (2, 30, 300)),
    ("reproduce device --repetitions {0} --out {1}-device", "repetitions", (1, 2, 20)),
    ("dqnn --pairs {0}", "pairs", (5, 100, 1000)),
    ("reproduce dqnn --out {1}-dqnn", "", [0]),
]


def functions():
    for name, unit, sizes, prepare in FUNCTIONS:
        times = [duration(median_seconds(prepare(size), 2, 0.3)) for size in sizes]
        yield f"`{name}`", f"{' / '.join(map(str, sizes))} {unit}", *times


def seconds(command):
    began = time.perf_counter()
    arguments = [sys.executable, "-m", "qnfl_qiskit", *command.split()]
    subprocess.run(arguments, check=True, capture_output=True)
    return time.perf_counter() - began


def commands():
    for trials in (10, 500, 5000):
        with open(f"{trials}.yaml", "w") as file:
            json.dump(study(trials), file)
    for command, unit, sizes in COMMANDS:
        seconds(command.format(sizes[0], "warm"))  # which compiles what it needs
        times = [duration(seconds(command.format(size, size))) for size in sizes]
        shown = command.partition(" --out")[0].format("N", "N")
        size_text = f"{' / '.join(map(str, sizes))} {unit}" if unit else ""
        yield f"`qnfl {shown}`", size_text, *times, *[""] * (3 - len(times))


if __name__ == "__main__":
    warnings.simplefilter("ignore", qnfl.Notice)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for table in (functions, commands):
            if table.__name__ in sys.argv or len(sys.argv) == 1:
                print_table([table.__name__.title(), "Sizes", "Small", "Usual", "Large"], table())
