"""Learning the dynamics of 50 and 100 qubits: `python benchmarks/wide.py [PART ...]`.

ising     7, 9 and 11 layers for the Ising chain, with the time of the data included
models    a Heisenberg and a disordered chain, beside Trotter circuits with as many CNOTs
scaling   the time of a step, and the memory, at 50 and 100 qubits
peer      one sample's loss and gradient, beside qiskit-addon-aqc-tensor with quimb and JAX

Infidelities are means over fresh product states. Aer runs both the circuit and a fine Trotter
formula for the target. `--peer-python` names an interpreter that has the peer.
"""

import argparse
import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qpy, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import SuzukiTrotter
from scipy.linalg import expm
from threadpoolctl import threadpool_limits
from timing import duration, print_table
from wide_peer import cpu_seconds

import qnfl_qiskit as qnfl
from qnfl_qiskit.data.chain.mps import MAX_BOND, MatrixProductState
from qnfl_qiskit.data.haar import haar_states
from qnfl_qiskit.losses.aer_chain import evolved_on_aer
from qnfl_qiskit.support.threads import on_threads

TIME = 2.0
SAMPLES, HELD_OUT, FRESH = 16, 4, 8
# Layers, whether it starts at a Trotter circuit, and the most steps.
ISING_RUNS = [(7, True, None), (9, True, 100), (11, True, 60), (7, False, None)]


def bonds(qubits):
    return [[q, q + 1] for first in (0, 1) for q in range(first, qubits - 1, 2)]


def ising(qubits):
    """Each model is its terms on bonds, and its fields."""
    fields = [(p, [q], c) for p, c in [("X", 0.75), ("Z", 0.6)] for q in range(qubits)]
    return [("ZZ", bond, 1.0) for bond in bonds(qubits)], fields


def heisenberg(qubits):
    return [(p, bond, 0.25) for bond in bonds(qubits) for p in ("XX", "YY", "ZZ")], []


def disordered(qubits):
    rng = np.random.default_rng(0)
    fields = [(p, [q], rng.uniform(-1, 1)) for p in "XZ" for q in range(qubits)]
    return [("ZZ", bond, rng.uniform(0.5, 1.5)) for bond in bonds(qubits)], fields


def evolution(model, qubits, steps=1):
    """As a target it is exact. As a start it is second-order steps, bonds against fields."""
    couplings, fields = model(qubits)
    operator = SparsePauliOp.from_sparse_list(couplings + fields, qubits)
    gate = PauliEvolutionGate(operator, TIME, synthesis=SuzukiTrotter(2, steps))
    return QuantumCircuit(qubits).compose(gate)


def by_bonds(model, qubits, shares):
    """Even bonds against odd ones, each with its part of the fields; a step for each share."""
    couplings, fields = model(qubits)
    terms = [[] for _ in range(qubits - 1)]
    for labels, (bond, _), size in couplings:
        terms[bond].append((labels, [0, 1], size))
    for label, (qubit,), size in fields:
        homes = [bond for bond in (qubit - 1, qubit) if 0 <= bond < qubits - 1]
        for bond in homes:
            terms[bond].append((label, [qubit - bond], size / len(homes)))
    matrices = [SparsePauliOp.from_sparse_list(each, 2).to_matrix() for each in terms]
    circuit = QuantumCircuit(qubits)
    for layer, share in enumerate(np.convolve(np.repeat(shares, 2) / 2, [1, 1])):
        for bond in range(layer % 2, qubits - 1, 2):
            circuit.unitary(expm(-1j * TIME * share * matrices[bond]), [bond, bond + 1])
    return circuit


def start(model, qubits, layers):
    """The most steps that fit: a Heisenberg step fills two layers, and the others one."""
    return evolution(model, qubits, (layers - 1) // 2 if model is heisenberg else layers - 2)


class Judge:
    """Fresh product states, and what Aer makes of them by fine steps of the fourth order."""

    def __init__(self, model, qubits, steps):
        rng, share = np.random.default_rng(2), 1 / (4 - 4 ** (1 / 3))
        self.inputs = [
            MatrixProductState.product(haar_states(qubits, 2, rng)) for _ in range(FRESH)
        ]
        shares = np.tile([share, share, 1 - 4 * share, share, share], steps) / steps
        self.outputs = self.run(by_bonds(model, qubits, shares))

    def run(self, circuit):
        return on_threads(lambda state: evolved_on_aer(state, circuit, MAX_BOND), self.inputs)

    def infidelity(self, circuit):
        pairs = zip(self.run(circuit), self.outputs, strict=True)
        return np.mean([1 - abs(made.inner(wanted)) ** 2 for made, wanted in pairs])


def best_trotter(model, qubits, cnots, judge):
    """The better second-order splitting, with the fewest steps that have so many CNOTs."""
    forms = [lambda steps: by_bonds(model, qubits, np.full(steps, 1 / steps))]
    if model is not heisenberg:  # which has no fields, so that the two are the same
        forms.append(lambda steps: evolution(model, qubits, steps).decompose())
    found = []
    for form in forms:
        for circuit in map(form, count(1)):
            # This spares an Ising bond its third CNOT, which hardly changes the error.
            merged = transpile(circuit, basis_gates=["u", "cx"], approximation_degree=0.99999)
            if (own := merged.count_ops()["cx"]) >= cnots:
                found.append((judge.infidelity(circuit), own))
                break
    return "{:.1e} ({:,} CNOTs)".format(*min(found))


def pairs_of(model, qubits, samples):
    return qnfl.random_training_set(evolution(model, qubits), samples, structure="product", seed=1)


def learned(model, runs, fine_steps, qubits=50):
    qnfl.train(pairs_of(model, 13, 1), layers=2, max_iterations=1)  # loads the kernels
    began, cpu = time.perf_counter(), time.process_time()
    data = pairs_of(model, qubits, SAMPLES + HELD_OUT)
    data_seconds = np.array([time.perf_counter() - began, time.process_time() - cpu])
    judge = Judge(model, qubits, fine_steps)
    for layers, has_start, most_steps in runs:
        began, cpu = time.perf_counter(), time.process_time()
        result = qnfl.train(
            data[:SAMPLES],
            validation=data[SAMPLES:],
            layers=layers,
            initial_circuit=start(model, qubits, layers) if has_start else None,
            max_iterations=most_steps,
            seed=1,
        )
        seconds = data_seconds + np.array([time.perf_counter() - began, time.process_time() - cpu])
        yield [
            model.__name__,
            f"{layers}, from {'Trotter' if has_start else 'the identity'}",
            f"{result.cnots:,}",
            f"{len(result.history) - 1:,}" + ", cut short" * (most_steps is not None),
            f"{seconds[0]:.1f} s ({seconds[1]:.0f} s of CPU; data {data_seconds[0]:.1f} s)",
            f"{result.validation_loss:.2e}",
            f"{judge.infidelity(result.circuit):.2e}",
            best_trotter(model, qubits, result.cnots, judge) if has_start else "",
        ]


def print_learned(*tables):
    header = ["Chain", "Layers", "CNOTs", "Steps", "Time", "Held out", "Fresh, on Aer", "Trotter"]
    print_table(header, (row for table in tables for row in table))


def step_and_memory(qubits):
    """In a process of its own, so that the peak is this training's."""
    data, clocks = pairs_of(ising, qubits, 14), []
    qnfl.train(
        data[:12],
        validation=data[12:],
        initial_circuit=start(ising, qubits, 7),
        max_iterations=60,
        callback=lambda _: clocks.append([time.perf_counter(), time.process_time()]),
    )
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return *np.diff(clocks[10:], axis=0).mean(axis=0), int(peak)


def scaling():
    found = {}
    for qubits in (50, 100):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found[qubits] = wall, cpu, peak = pool.submit(step_and_memory, qubits).result()
        ratios = f"{wall / found[50][0]:.2f} ({cpu / found[50][1]:.2f} in CPU time)"
        yield [qubits, duration(wall), ratios, f"{peak / 1e3:.0f} MB"]


def beside_peer(python, layers=7, qubits=50):
    data = pairs_of(ising, qubits, 1)
    result = qnfl.train(data, initial_circuit=start(ising, qubits, layers), max_iterations=0)
    preparation = QuantumCircuit(qubits)
    for qubit, (zero, one) in enumerate(np.reshape(data.inputs[0].tensors, (qubits, 2))):
        preparation.u(2 * np.arctan2(abs(one), abs(zero)), np.angle(one / zero), 0, qubit)
    with tempfile.TemporaryDirectory() as folder:
        with open(Path(folder, "circuits.qpy"), "wb") as file:
            qpy.dump([preparation, result.circuit], file)
        np.savez(Path(folder, "output.npz"), *data.outputs[0].tensors)
        command = [python, Path(__file__).with_name("wide_peer.py"), folder]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    peer_loss, peer_seconds, setup = json.loads(printed.splitlines()[-1])
    loss = qnfl.FidelityLoss(data, result.ansatz)
    with threadpool_limits(1):  # and a single sample takes one of the engine's threads
        seconds = cpu_seconds(lambda: loss.value_and_gradient(result.parameters))
    yield ["qnfl", f"{loss(result.parameters):.5f}", duration(seconds), "1"]
    name = f"aqc-tensor, after {setup:.0f} s of compiling"
    yield [name, f"{peer_loss:.5f}", duration(peer_seconds), f"{peer_seconds / seconds:.0f}"]


if __name__ == "__main__":
    parts = {
        "ising": lambda: print_learned(learned(ising, ISING_RUNS, 10)),
        "models": lambda: print_learned(
            *(learned(model, [(7, True, None)], 5) for model in (heisenberg, disordered))
        ),
        "scaling": lambda: print_table(["Qubits", "A step", "Ratio", "Peak memory"], scaling()),
        "peer": lambda: print_table(
            ["Tool", "Loss", "Loss and gradient", "Ratio"], beside_peer(asked.peer_python)
        ),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--peer-python", default=sys.executable)
    asked = parser.parse_args()
    probe = [asked.peer_python, "-c", "import qiskit_addon_aqc_tensor"]
    for name in asked.parts or parts:
        if name not in parts:
            parser.error(f"choose parts from {', '.join(parts)}")
        if name == "peer" and subprocess.run(probe, capture_output=True).returncode:
            print("\nThe peer is left out: install qiskit-addon-aqc-tensor[quimb-jax].")
        else:
            parts[name]()
