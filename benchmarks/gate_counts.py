"""Two-qubit gates in one loss circuit on fake_fez, beside Qiskit's stock constructions."""

import argparse
import time

from timing import duration, print_table, use_one_core

use_one_core()

from qiskit import QuantumCircuit, transpile  # noqa: E402
from qiskit.circuit.library import StatePreparation  # noqa: E402
from qiskit.primitives import StatevectorSampler  # noqa: E402
from qiskit_ibm_runtime.fake_provider import FakeFez  # noqa: E402
from qiskit_machine_learning.state_fidelities import ComputeUncompute  # noqa: E402

import qnfl_qiskit as qnfl  # noqa: E402
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS, AncillaSwap  # noqa: E402

SIZES = [(2, 2, 3), (2, 4, 3), (3, 2, 8), (3, 8, 8)]


def training_set(qubits, rank, seed):
    """One sample with a reference as large as the system."""
    target = qnfl.random_target(qubits, seed)
    return qnfl.random_training_set(target, 1, rank=rank, structure="varying-rank", seed=seed)


def ours(qubits, rank, ansatz, overlap, seeds):
    """The most gates over all seeds, and the time for the first, which searches for the route."""
    counts, times = [], []
    for seed in range(seeds):
        data = training_set(qubits, rank, seed)
        began = time.perf_counter()
        (circuit,) = qnfl.FidelityLoss(data, ansatz, "fake_fez", overlap=overlap).circuits
        times.append(time.perf_counter() - began)
        counts.append(circuit.count_ops()["cz"])
    return max(counts), times[0]


def stock(qubits, rank, ansatz, device):
    """StatePreparation in an ancilla swap test and in ComputeUncompute: level 3, best of three."""
    data = training_set(qubits, rank, seed=0)
    body, expected = QuantumCircuit(2 * qubits), QuantumCircuit(2 * qubits)
    body.append(StatePreparation(data.inputs[0]), body.qubits)
    body.compose(ansatz, range(qubits), inplace=True)
    expected.append(StatePreparation(data.outputs[0]), expected.qubits)
    circuits = [
        AncillaSwap().circuit(body, range(2 * qubits), expected),
        ComputeUncompute(StatevectorSampler()).create_fidelity_circuit(body, expected),
    ]
    return [
        min(
            transpile(circuit, device, optimization_level=3, seed_transpiler=seed).count_ops()["cz"]
            for seed in range(3)
        )
        for circuit in circuits
    ]


def rows(seeds):
    device = FakeFez()
    ours(1, 2, qnfl.u3_cnot_ansatz(1, 1), "destructive-swap", 1)  # loads the device and the engine
    for qubits, rank, layers in SIZES:
        ansatz = qnfl.u3_cnot_ansatz(qubits, layers, "line")
        counts, times = zip(
            *(ours(qubits, rank, ansatz, o, seeds) for o in OVERLAP_TESTS), strict=True
        )
        size = f"{qubits}, {rank}, {layers}"
        yield [size, *counts, *stock(qubits, rank, ansatz, device), duration(times[0])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="targets; the worst is shown")
    header = ["n, rank, layers", *OVERLAP_TESTS, "stock ancilla swap", "stock ComputeUncompute"]
    print_table([*header, "building the first circuit"], rows(parser.parse_args().seeds))
