"""The exact engine beside JAX, Qulacs and BQSKit, one core against one core.

pip install jax qulacs bqskit
python benchmarks/engine.py [gradient] [widths] [train] [sizes]
"""

import sys
import time

from timing import duration, median_seconds, print_table, use_one_core

use_one_core()

import numpy as np  # noqa: E402
import peers  # noqa: E402
from numba import njit  # noqa: E402
from wide import evolution, ising  # noqa: E402

import qnfl_qiskit as qnfl  # noqa: E402
from qnfl_qiskit.circuits.ansatz import default_layers  # noqa: E402
from qnfl_qiskit.engine.chain import engine as chain  # noqa: E402
from qnfl_qiskit.engine.cpu import engine as cpu  # noqa: E402
from qnfl_qiskit.engine.cpu.vectors import VECTOR_BYTES, load, total, vector_zeros, widest_bytes  # noqa: E402

QUBITS, LAYERS = 6, 400


def bell_pairs(qubits):
    inputs = [np.eye(2**qubits).ravel() / 2 ** (qubits / 2)]
    return qnfl.TrainingSet.from_target(qnfl.random_target(qubits, 1), inputs)


def paper_data():
    return qnfl.random_training_set(qnfl.random_target(QUBITS, 1), 32, 2, "varying-rank", seed=1)


def compare(data, layers, peer):
    """Check that both give the same numbers, and return our time and the peer's."""
    ours = qnfl.FidelityLoss(data, qnfl.u3_cnot_ansatz(data.system_qubits, layers))
    theirs = peer(data, layers)
    x = np.random.default_rng(0).uniform(0, 6, ours.num_parameters)
    for mine, other in zip(ours.value_and_gradient(x), theirs(x), strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-10)
    return median_seconds(lambda: ours.value_and_gradient(x)), median_seconds(lambda: theirs(x))


@njit
def multiply_adds(numbers, rounds):
    """Ten independent chains, which keep the core's multiply-add units full."""
    a, b, c, d, e = (
        load(numbers, 0),
        load(numbers, 8),
        load(numbers, 16),
        load(numbers, 24),
        load(numbers, 32),
    )
    f, g, h, i, j = (
        load(numbers, 40),
        load(numbers, 48),
        load(numbers, 56),
        load(numbers, 64),
        load(numbers, 72),
    )
    t = load(numbers, 80)
    for _ in range(rounds):
        a, b, c, d, e = a * t + t, b * t + t, c * t + t, d * t + t, e * t + t
        f, g, h, i, j = f * t + t, g * t + t, h * t + t, i * t + t, j * t + t
    return total(a + b + c + d + e + f + g + h + i + j)


def gradient():
    cases = [("JAX", paper_data(), peers.jax_loss), ("Qulacs", bell_pairs(6), peers.qulacs_loss)]
    for name, data, peer in cases:
        ours, theirs = compare(data, LAYERS, peer)
        yield name, duration(theirs), duration(ours), f"{theirs / ours:.1f}"
    # Each amplitude takes 8n + 14 of them a layer, and a vector has 8 bytes for each amplitude.
    rounds = LAYERS * 4**QUBITS * 8 // widest_bytes() * (8 * QUBITS + 14) // 10
    numbers = vector_zeros((4,), float, widest_bytes())
    peak = median_seconds(lambda: multiply_adds(numbers, rounds))
    yield (
        "our multiply-adds alone, at the core's peak",
        duration(peak),
        duration(ours),
        f"{peak / ours:.2f}",
    )


def widths():
    """The same sweeps with the engine told that the processor has no wide vectors."""
    wall = qnfl.u3_cnot_ansatz(50, 7, "brick")
    line = qnfl.random_training_set(evolution(ising, 50), 4, structure="product", seed=1)
    cases = {
        "the paper's size": (paper_data(), qnfl.u3_cnot_ansatz(QUBITS, LAYERS)),
        "8 qubits, k = 256, 100 layers": (bell_pairs(8), qnfl.u3_cnot_ansatz(8, 100)),
        "50 qubits, 7 brick layers, 4 samples": (line, wall),
    }
    for name, (data, ansatz) in cases.items():
        times = []
        for width in (VECTOR_BYTES, widest_bytes()):
            cpu.widest_bytes = chain.widest_bytes = lambda width=width: width
            loss = qnfl.FidelityLoss(data, ansatz)
            x = np.random.default_rng(0).normal(0, 0.1, loss.num_parameters)
            times.append(median_seconds(lambda loss=loss, x=x: loss.value_and_gradient(x)))
        yield name, *map(duration, times), f"{times[0] / times[1]:.2f}"


def train():
    data, ansatz = paper_data(), qnfl.u3_cnot_ansatz(QUBITS, LAYERS)
    jax_gradient = compare(data, LAYERS, peers.jax_loss)[1]
    start = qnfl.train(data, ansatz, seed=1, max_iterations=0).parameters
    fit = peers.qfactor_fit(data.target, LAYERS, start)
    began = time.perf_counter()
    reached = fit()
    qfactor = time.perf_counter() - began
    yield "BQSKit QFactor", duration(qfactor), f"{reached():.1e}", "", ""
    edited = ansatz.copy()
    edited.barrier()  # so that it is read gate by gate, as any circuit of a user's is
    for name, circuit in [("`u3_cnot_ansatz`", ansatz), ("the same as a user's circuit", edited)]:
        fresh = [paper_data() for _ in range(10)]  # so that no call finds its analysis cached

        def call(fresh=fresh, circuit=circuit):
            return qnfl.train(fresh.pop(), circuit, seed=1)

        seconds = median_seconds(call, at_least=8, for_seconds=0)
        ratios = f"{qfactor / seconds:.0f}", f"{seconds / jax_gradient:.2f}"
        yield f"`train`, given {name}", duration(seconds), f"{call().loss:.1e}", *ratios


def sizes():
    for qubits in range(2, 9):
        d = 2**qubits
        for k in sorted({1, min(8, d), d}):
            target = qnfl.random_target(qubits, 2)
            data = qnfl.random_training_set(target, 1, k, amplitudes="equal", seed=2)
            # JAX keeps every layer's state, which at 8 qubits and full depth takes many gigabytes.
            layers = min(default_layers(qubits, k), 1400 if qubits < 8 else 400)
            for depth in (layers, LAYERS) if k == 1 and qubits % 2 == 0 else (layers,):
                ours, theirs = compare(data, depth, peers.jax_loss)
                yield qubits, k, depth, duration(theirs), duration(ours), f"{theirs / ours:.1f}"


TABLES = {
    gradient: ["Loss and gradient", "Theirs", "Ours", "Ratio"],
    widths: ["Loss and gradient", "32 bytes", "The widest", "Ratio"],
    train: ["One training", "Time", "Final loss", "Times faster", "In JAX gradients"],
    sizes: ["Qubits", "k", "Layers", "JAX", "Ours", "Ratio"],
}

if __name__ == "__main__":
    for table, header in TABLES.items():
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(header, table())
