"""The gradient on `aer_statevector` beside its loss, and one training at the paper's size."""

import time

from timing import duration, median_seconds, print_table, use_one_core

use_one_core()

import numpy as np  # noqa: E402

import qnfl_qiskit as qnfl  # noqa: E402

# Qubits, rank and layers.
SIZES = [(2, 4, 5), (4, 16, 38), (6, 1, 13), (6, 64, 400), (10, 1, 100)]


def sample(qubits, rank):
    target = qnfl.random_target(qubits, 1)
    return qnfl.random_training_set(target, 1, rank, amplitudes="equal", seed=1)


def row(qubits, rank, layers):
    ansatz = qnfl.u3_cnot_ansatz(qubits, layers)
    loss = qnfl.FidelityLoss(sample(qubits, rank), ansatz, "aer_statevector")
    angles = np.random.default_rng(1).normal(size=ansatz.num_parameters)
    value = median_seconds(lambda: loss(angles))
    gradient = median_seconds(lambda: loss.value_and_gradient(angles))
    return qubits, rank, layers, duration(value), duration(gradient), f"{gradient / value:.1f}"


if __name__ == "__main__":
    header = ["Qubits", "Rank", "Layers", "Loss", "Loss and gradient", "Ratio"]
    print_table(header, (row(*size) for size in SIZES))
    began = time.perf_counter()
    result = qnfl.train(sample(6, 64), backend="aer_statevector", layers=400, seed=1)
    seconds = duration(time.perf_counter() - began)
    print(f"\n{result.evaluations} gradients in {seconds} leave a risk of {result.risk:.0e}.")
