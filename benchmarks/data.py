"""Drawing a training set, analysing it, and reading the known images off its pairs.

python benchmarks/data.py [--max-qubits N]
"""

import argparse

from timing import duration, median_seconds, print_table, use_one_core

use_one_core()

import qnfl_qiskit as qnfl  # noqa: E402
from qnfl_qiskit.data.geometry.subspace import find_geometry  # noqa: E402

DESIGNS = [
    (2, 2, 2, "varying-rank"),
    (6, 32, 2, "varying-rank"),
    (6, 64, 1, "orthogonal"),
    (6, 8, 8, "dependent"),
    (6, 64, 64, "varying-rank"),
    (6, 640, 64, "varying-rank"),
    (6, 2_000, 1, "random"),
    (6, 20_000, 1, "random"),
    (8, 64, 4, "random"),
    (10, 256, 4, "random"),
]


def measure(qubits, *design):
    target = qnfl.random_target(qubits, seed=1)

    def draw():
        return qnfl.random_training_set(target, *design, seed=1)

    def analyze():
        # A training set caches its geometry, so that part is called by itself.
        find_geometry(data.input_matrices.mT, data.precision)
        qnfl.analyze(data)

    data = draw()
    return [duration(median_seconds(step)) for step in (draw, analyze, lambda: data.known_outputs)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-qubits", type=int, default=10)
    limit = parser.parse_args().max_qubits
    print_table(
        ["Qubits", "Samples", "Rank", "Structure", "Draw", "Analyze", "Known images"],
        [[*map(str, design), *measure(*design)] for design in DESIGNS if design[0] <= limit],
    )
