"""The fewest CNOTs from a matrix alone, beside Qiskit, BQSKit and SQUANDER.

`--targets FILE.npz` adds matrices, which `--only NAME:TOPOLOGY ...` can pick. A peer that is not
installed is left out; `--peer-python` names an interpreter that has them.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import C3XGate, CCXGate, CSwapGate, QFTGate
from qiskit.quantum_info import Operator, random_unitary
from qiskit.transpiler import CouplingMap
from timing import ONE_THREAD, duration, print_table

import qnfl_qiskit as qnfl
from qnfl_qiskit.compiling.search.coupling import edges_of

ROWS = (
    "toffoli:all toffoli:line fredkin:line qft-3:line haar-3:line toffoli-4:all toffoli-4:line "
    "qft-4:all qft-4:line planted-4:line heisenberg-4:line haar-4:line haar-5:line "
    "heisenberg-6:line"
)


def heisenberg(qubits, step=0.2):
    """Two Trotter steps of a chain in an uneven field, with three CNOTs a bond and step."""
    circuit = QuantumCircuit(qubits)
    for _ in range(2):
        for qubit in [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)]:
            for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
                gate(2 * step, qubit, qubit + 1)
        for qubit, field in enumerate(np.random.default_rng(0).uniform(-1, 1, qubits)):
            circuit.rz(2 * step * field, qubit)
    return circuit


def planted(qubits, cnots):
    """CNOTs between random neighbours, with Haar-random gates between them."""
    rng, circuit = np.random.default_rng(0), QuantumCircuit(qubits)
    for low in [None, *rng.integers(qubits - 1, size=cnots).tolist()]:
        if low is not None:
            circuit.cx(low, low + 1)
        for qubit in range(qubits):
            circuit.unitary(random_unitary(2, rng), qubit)
    return circuit


def own_targets():
    targets = {"toffoli": CCXGate(), "fredkin": CSwapGate(), "toffoli-4": C3XGate()}
    targets |= {f"qft-{n}": QFTGate(n) for n in (3, 4)}
    targets |= {f"haar-{n}": random_unitary(2**n, seed=n) for n in (3, 4, 5)}
    targets |= {f"heisenberg-{n}": heisenberg(n) for n in (4, 6)} | {"planted-4": planted(4, 12)}
    return {name: Operator(target).data for name, target in targets.items()}


def ours(matrix, edges, seed, tol, asked):
    began = time.perf_counter(), time.process_time()
    short = qnfl.shorten(matrix, edges, tol=tol, seconds=asked.seconds, seed=seed, progress=False)
    times = time.process_time() - began[1], time.perf_counter() - began[0]
    assert 1 - abs(np.vdot(matrix, Operator(short.circuit).data) / len(matrix)) ** 2 <= tol
    return short.cnots, *times


def qiskit(matrix, edges, seed, tol, asked):
    """It may end with the qubits in another order, which the others must not."""
    circuit = QuantumCircuit(len(matrix).bit_length() - 1)
    circuit.unitary(matrix, circuit.qubits)
    coupling = CouplingMap([*edges, *(edge[::-1] for edge in edges)])
    began = time.perf_counter(), time.process_time()
    made = transpile(
        circuit,
        basis_gates=["u", "cx"],
        coupling_map=coupling,
        optimization_level=3,
        seed_transpiler=seed,
    )
    return made.count_ops()["cx"], time.process_time() - began[1], time.perf_counter() - began[0]


def peer(name):
    def run(matrix, edges, seed, tol, asked):
        with tempfile.TemporaryDirectory() as folder:
            np.save(file := Path(folder, "matrix.npy"), matrix)
            script = Path(__file__).with_name("shorten_peers.py").resolve()
            child = subprocess.Popen(
                [asked.peer_python, script, name, file, json.dumps(edges), str(seed), str(tol)],
                stdout=subprocess.PIPE,
                cwd=folder,
                env=os.environ | ONE_THREAD,
                start_new_session=True,
            )
            try:
                printed = child.communicate(timeout=asked.peer_seconds)[0]
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)  # with its workers
                return None
        if child.returncode:
            return None
        cnots, error, *times = json.loads(printed.splitlines()[-1])
        return (cnots, *times) if error <= 10 * tol else None

    return run


def cell(runs):
    found = [run for run in runs if run is not None]
    if 2 * len(found) <= len(runs):
        return "none"
    counts, cpu, wall = zip(*found, strict=True)
    spread = f" ({min(counts)} to {max(counts)})" if len(set(counts)) > 1 else ""
    times = f"{duration(statistics.median(wall))}, {duration(statistics.median(cpu))} of CPU"
    return f"{statistics.median_high(counts)}{spread} in {times}"


def rows(asked, tools):
    added = dict(np.load(asked.targets)) if asked.targets else {}
    targets = own_targets() | added
    if "qnfl" in tools:
        qnfl.shorten(targets["toffoli"], progress=False)  # compiles, or loads what was compiled
    for row in asked.only or [*ROWS.split(), *(f"{name}:all" for name in added)]:
        name, topology = row.rsplit(":", 1)
        matrix, tol = targets[name], 1e-4 if name == "heisenberg-6" else 1e-8
        edges = edges_of(topology, len(matrix).bit_length() - 1)
        seeds = range(1, asked.seeds + 1)
        runs = (
            [tool(matrix, edges, seed, tol, asked) for seed in seeds] for tool in tools.values()
        )
        yield [name, topology, *map(cell, runs)]


if __name__ == "__main__":
    tools = {"qnfl": ours, "Qiskit": qiskit, "BQSKit": peer("BQSKit"), "SQUANDER": peer("SQUANDER")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", help="an .npz file of further matrices, by name")
    parser.add_argument("--only", nargs="+", metavar="NAME:TOPOLOGY")
    parser.add_argument("--seeds", type=int, default=5, help="the median is shown")
    parser.add_argument("--seconds", type=float, help="for our search; else its default effort")
    parser.add_argument("--tools", nargs="+", choices=tools, default=list(tools))
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--peer-seconds", type=float, default=120, help="after which it has none")
    asked = parser.parse_args()
    tools = {name: tools[name] for name in asked.tools}
    for name in {"BQSKit", "SQUANDER"} & set(tools):
        probe = [asked.peer_python, "-c", f"import {name.lower()}"]
        if subprocess.run(probe, capture_output=True).returncode:
            del tools[name]
    print_table(["Target", "Coupling", *tools], rows(asked, tools))
