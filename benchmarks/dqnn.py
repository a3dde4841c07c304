"""Time the dissipative network: both methods, other widths, many pairs, and the reproduction."""

import argparse
import subprocess
import sys
import tempfile
import time
from statistics import median

from timing import duration, median_seconds, print_table, use_one_core

use_one_core()

from qiskit import QuantumCircuit, transpile  # noqa: E402

from qnfl_qiskit import dqnn  # noqa: E402
from qnfl_qiskit.dqnn.losses import PolarLoss  # noqa: E402
from qnfl_qiskit.widths import format_widths  # noqa: E402

TEN_LAYERS = (2,) * 10


def unitary(widths, seed):
    return dqnn.unitary_example(10 * (widths[0] - 1), qubits=widths[0], seed=seed)


def two_copies(_widths, seed):
    return dqnn.properties_example(1000, 10_000, copies=2, seed=seed)


def training_rows(seeds):
    cases = [
        ("A", unitary, (2, 2, 2), {}),
        ("A, to 0.999", unitary, (2, 2, 2), {"tol": 1e-3}),
        ("A, to 0.99999", unitary, (2, 2, 2), {"tol": 1e-5}),
        ("A, to 0.999", unitary, (2, 2, 2), {"tol": 1e-3, "optimizer": "ascent"}),
        ("A", unitary, (2, 3, 2), {}),
        ("A", unitary, (3, 3, 3), {}),
        ("A", unitary, TEN_LAYERS, {}),
        ("A, Haar start", unitary, TEN_LAYERS, {"start": "haar", "max_iterations": 1000}),
        ("B, two copies", two_copies, (4, 2, 2), {}),
    ]
    for name, example, widths, options in cases:
        fits, seconds = [], []
        for seed in range(seeds):
            training, validation = example(widths, seed)
            began = time.perf_counter()
            fits.append(dqnn.train(*training, widths, validation=validation, seed=seed, **options))
            seconds.append(time.perf_counter() - began)
        losses = [1 - fit.validation_cost for fit in fits]
        yield (
            name,
            format_widths(widths),
            fits[0].optimizer,
            f"{sum(fit.converged for fit in fits)} of {seeds}",
            f"{median(fit.evaluations for fit in fits):,.0f}",
            duration(median(seconds)),
            f"{median(losses):.3g} ({max(losses):.3g})",
            f"{median(1 - fit.validation_baseline for fit in fits):.3g}",
        )


def evaluation_rows():
    sizes = [((2, 2, 2), count) for count in (10, 100, 100_000)]
    sizes += [(widths, 100) for widths in (TEN_LAYERS, (2,) * 100, (3, 3, 3), (4, 4, 4), (5, 5, 5))]
    for widths, count in sizes:
        pairs, _ = dqnn.unitary_example(count, qubits=widths[0], seed=1)
        loss = PolarLoss(widths, pairs.moments())
        x = loss.coordinates(dqnn.Network.random(widths, seed=1))
        seconds = median_seconds(lambda loss=loss, x=x: loss.value_and_gradient(x))
        yield format_widths(widths), f"{count:,}", duration(seconds)


def cnot_rows():
    for widths in [(2, 2, 2), (2, 3, 2), (3, 3, 3), (4, 2, 2)]:
        network = dqnn.Network.random(widths, seed=1)
        ours = network.circuit()
        plain, unitaries = QuantumCircuit(*ours.qregs), iter(network.unitaries)
        for before, after in zip(ours.qregs, ours.qregs[1:], strict=False):
            for qubit in after:
                plain.unitary(next(unitaries), [qubit, *before])
        plain = transpile(plain, basis_gates=["u", "cx"], optimization_level=3, seed_transpiler=1)
        yield format_widths(widths), ours.count_ops()["cx"], plain.count_ops()["cx"]


def command_rows(commands):
    for command in commands:
        with tempfile.TemporaryDirectory() as folder:
            arguments = [sys.executable, "-m", "qnfl_qiskit", *command.split()]
            began = time.perf_counter()
            subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
            yield f"`qnfl {command}`", duration(time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--no-reproduction", action="store_true")
    options = parser.parse_args()

    header = ["example", "widths", "optimizer", "reach the cost", "evaluations", "time"]
    header += ["validation 1 - C (worst)", "constant's"]
    print("Medians over the seeds. Training stops at cost 1 - 1e-8 unless stated, or at a maximum.")
    print_table(header, training_rows(options.seeds))
    print_table(["widths", "pairs", "cost and gradient"], evaluation_rows())
    print_table(["widths", "CNOTs", "Qiskit's synthesis, level 3"], cnot_rows())
    commands = ["dqnn --seed 1", "dqnn --seed 1 --backend fake_fez"]
    commands += [] if options.no_reproduction else ["reproduce dqnn --seed 1 --out paper"]
    print_table(["command", "wall time"], command_rows(commands))


if __name__ == "__main__":
    main()
