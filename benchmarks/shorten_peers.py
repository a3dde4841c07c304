"""One synthesis by BQSKit or SQUANDER, for `shorten.py`: `PEER MATRIX.npy EDGES SEED TOL`.

It needs only the peer and NumPy, so it can run in an environment of its own. The last line printed
is the CNOTs, the infidelity and the CPU seconds of the synthesis, worker processes included.
"""

import json
import os
import sys
import time

import numpy as np


def bqskit(matrix, edges, seed, tol):
    from bqskit import MachineModel, compile
    from bqskit.compiler import Compiler

    qubits = len(matrix).bit_length() - 1
    model = MachineModel(qubits, [(qubits - 1 - b, qubits - 1 - a) for a, b in edges])
    yield
    # Level 4 would also permute the qubits.
    with Compiler(num_workers=1) as compiler:
        circuit = compile(
            matrix,
            model,
            optimization_level=3,
            max_synthesis_size=qubits,
            synthesis_epsilon=tol / 2,
            seed=seed,
            compiler=compiler,
        )
    yield sum(step.num_qudits == 2 for step in circuit), circuit.get_unitary().numpy


def squander(matrix, edges, seed, tol):
    from squander import N_Qubit_Decomposition_adaptive

    yield
    search = N_Qubit_Decomposition_adaptive(
        matrix.conj().T.copy(),
        level_limit_max=len(matrix),
        level_limit_min=1,
        topology=[tuple(edge) for edge in edges],
        config={"random_seed": seed},
    )
    search.set_Verbose(0)
    search.set_Cost_Function_Variant(3)
    search.set_Optimization_Tolerance(tol)
    search.set_Optimizer("BFGS")
    search.Start_Decomposition()
    circuit = search.get_Circuit()
    gates = circuit.get_Gate_Nums()
    cnots = gates.get("CNOT", 0) + gates.get("CZ", 0) + 2 * gates.get("CRY", 0)
    yield cnots, circuit.get_Matrix(search.get_Optimized_Parameters())


if __name__ == "__main__":
    peer, file, edges, seed, tol = sys.argv[1:]
    matrix = np.load(file)
    steps = {"BQSKit": bqskit, "SQUANDER": squander}[peer](
        matrix, json.loads(edges), int(seed), float(tol)
    )
    next(steps)  # the imports are not timed
    began = time.perf_counter(), sum(os.times()[:4])
    cnots, made = next(steps)
    error = 1 - abs(np.vdot(matrix, made) / len(matrix)) ** 2
    print(
        json.dumps([cnots, error, sum(os.times()[:4]) - began[1], time.perf_counter() - began[0]])
    )
