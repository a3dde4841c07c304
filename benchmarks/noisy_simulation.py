"""Time one job of 10 angle settings on a device model, beside Aer with the whole device's noise.

"First" includes building the noise model; "again" is a second job on the same circuit. Neither
includes imports, loading the snapshot or compiling. Times are CPU seconds.
"""

import argparse
import time

import numpy as np
from qiskit_aer import AerSimulator

from qnfl_qiskit.backends.devices import fake_device
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.requests import Circuits
from qnfl_qiskit.backends.work import Work
from qnfl_qiskit.circuits.ansatz import u3_cnot_ansatz
from qnfl_qiskit.circuits.overlap import DestructiveSwap
from qnfl_qiskit.compiling.samples import loss_circuit, sample_pairs
from qnfl_qiskit.data.generators import random_target, random_training_set

CASES = [(2, 2, 3), (2, 4, 3), (3, 2, 8), (3, 8, 8)]


def timed(action):
    start = time.process_time()
    result = action()
    return time.process_time() - start, result


def compare(options, qubits, rank, layers):
    data = random_training_set(random_target(qubits, seed=1), samples=1, rank=rank, seed=1)
    (pair,) = sample_pairs(data)
    logical = loss_circuit(pair, u3_cnot_ansatz(qubits, layers, "line"), DestructiveSwap())
    runner = resolve_backend(options.device).open(Work(seed=1))
    (circuit,) = runner.compiled(Circuits("loss", lambda: [logical]))
    rows = np.random.default_rng(1).uniform(0, 2 * np.pi, (10, circuit.num_parameters))
    binds = [dict(zip(circuit.parameters, rows.T.tolist(), strict=True))]

    first, again = (timed(lambda: runner.run([(circuit, rows)], options.shots))[0] for _ in "12")
    building, aer = timed(lambda: AerSimulator.from_backend(fake_device(options.device)))
    running, result = timed(
        lambda: aer.run(circuit, parameter_binds=binds, shots=options.shots).result()
    )
    assert result.success
    print(
        f"| {qubits}, {rank}, {layers} | {logical.num_qubits} "
        f"| {first:.3f} | {building + running:.1f} | {(building + running) / first:,.0f} "
        f"| {again:.3f} | {running:.1f} | {running / again:,.0f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="fake_fez")
    parser.add_argument("--shots", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=3, help="the fourth takes Aer minutes")
    options = parser.parse_args()
    print("| n, rank, layers | Qubits | First | Aer, first | Ratio | Again | Aer, again | Ratio |")
    print("|---" * 8 + "|")
    for case in CASES[: options.cases]:
        compare(options, *case)


if __name__ == "__main__":
    main()
