"""The calls that wrote the folders in `format-1`, as a user would repeat them.

Each name is a working folder there. Only public names are used, so that the release and every
later version can run this file. A call that is changed here no longer finds its folder.
"""

import shlex

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_machine_learning.optimizers import COBYLA

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn


def pairs(qubits=2, samples=1, rank=4):
    target = qnfl.random_target(qubits, seed=11)
    return qnfl.random_training_set(target, samples, rank, amplitudes="equal", seed=12)


def one_qubit():
    return pairs(qubits=1, rank=2)


def own_ansatz():
    angles = ParameterVector("a", 3)
    ansatz = QuantumCircuit(2)
    ansatz.ry(angles[0], 0)
    ansatz.cx(0, 1)
    ansatz.rz(2 * angles[1] + 0.1, 1)
    ansatz.rzz(angles[2], 0, 1)
    return ansatz


def target_circuit():
    return own_ansatz().assign_parameters([0.4, 0.7, -0.3])


def pairs_of_circuits():
    bell_pairs = QuantumCircuit(4)
    bell_pairs.h([0, 1])
    bell_pairs.cx([0, 1], [2, 3])
    return qnfl.TrainingSet.from_target(target_circuit(), [bell_pairs])


def channel_pairs(count, seed):
    inputs = np.random.default_rng(seed).normal(size=(count, 4)).view(complex)
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    return inputs, inputs @ qnfl.random_target(1, seed=13).T


def training(data, ansatz=lambda: None, **given):
    return lambda **more: qnfl.train(data(), ansatz(), progress=False, **given | more)


def network(**given):
    return lambda **more: dqnn.train(*channel_pairs(4, 1), progress=False, **given | more)


FINISHED = {
    "exact": training(lambda: pairs(samples=2, rank=1), seed=1, out="run"),
    "exact-own-ansatz": training(
        pairs_of_circuits, own_ansatz, optimizer="lbfgs", initial_point=[0, 0.5, 0], out="run"
    ),
    "aer-shots": training(pairs, backend="aer_shots", budget=3000, seed=2, out="run"),
    "fake-device": training(
        one_qubit, backend="fake_manila", optimizer="spsa", max_iterations=3, seed=3, out="run"
    ),
    "network": network(
        widths=(1, 1), validation=channel_pairs(5, 2), uncertainty=True, seed=4, out="run"
    ),
    "paid": training(one_qubit, backend="ibm", budget=600, seed=5, out="run"),
}
CUT_SHORT = {
    "exact-out-of-steps": training(pairs, seed=6, out="run"),
    "exact-stopped": training(pairs, optimizer="lbfgs", seed=7, out="run"),
    "aer-shots-stopped": training(one_qubit, backend="aer_shots", seed=8, out="run"),
    "network-out-of-steps": network(widths=(1, 2, 1), seed=9, out="run"),
}
# These name no folder, so they must find theirs under `qnfl-runs`.
PAID_CUT_SHORT = {
    "paid-after-first-job": training(one_qubit, backend="ibm", seed=10),
    "paid-optimizer-object": lambda **more: training(
        one_qubit, backend="ibm", optimizer=COBYLA(), budget=60, shots=12, seed=11
    )(**more),
}
_TWO_STEPS = "--layers 1 --max-iterations 2 --shots 20 --backend ibm --yes"
KILLED_COMMANDS = {
    "paid-job-in-flight": shlex.split(
        "train --qubits 2 --rank 4 --amplitudes equal --backend ibm --seed 12 --yes"
    ),
    "paid-submit-unanswered": shlex.split(
        "train --qubits 1 --rank 2 --amplitudes equal --backend ibm --yes"
    ),
    # These fixed too many numbers for the release's likelihood, so it chose spsa.
    "paid-spsa-by-default": shlex.split(f"train --qubits 5 --samples 5 {_TWO_STEPS}"),
    "paid-spsa-for-an-overlap": shlex.split(
        f"train --qubits 4 --rank 3 --overlap compute-uncompute --seed 16 {_TWO_STEPS}"
    ),
}
EVALUATIONS = {
    "exact": {"backend": "aer_shots", "shots": 500, "seed": 13},
    "network": {"backend": "aer_shots", "shots": 500},
    "paid": {"backend": "ibm", "shots": 200},
}
STUDIES = {
    "study": {
        "grids": [
            {"qubits": 2, "rank": [1, 2], "samples": 2},
            {"qubits": 2, "rank": 2, "amplitudes": [0.8, 0.6], "max_iterations": 300},
            {"qubits": 2, "samples": 3, "structure": "orthogonal", "optimizer": "lbfgs"},
            {"qubits": 1, "rank": 2, "amplitudes": "equal", "backend": "aer_shots", "budget": 3000},
        ],
        "repetitions": 2,
        "seed": 14,
    },
    "study-of-a-circuit": {"target": target_circuit(), "rank": 4, "repetitions": 2},
    "paid-study": {
        "qubits": 1,
        "rank": 2,
        "amplitudes": "equal",
        "backend": "ibm",
        "budget": 3000,
        "repetitions": 3,
        "seed": 15,
    },
}


def sweep(name):
    return qnfl.sweep(STUDIES[name], "study", workers=1, progress=False)


def paid_losses(count):
    """The first values of a loss on a device, which keeps its journal under `qnfl-runs`."""
    with qnfl.FidelityLoss(one_qubit(), backend="ibm", shots=200) as loss:
        return [loss(np.array([0.3, 1.1, 2.0]) + step) for step in range(count)]


def numbers_of(result):
    """What a result says, but for its wording and its place."""
    numbers = {k: v for k, v in result.as_dict().items() if k not in ("remarks", "folder")}
    if hasattr(result, "parameters"):
        numbers |= {"history": result.history, "angles": result.parameters.tolist()}
        numbers |= {"unitary": reals(result.unitary), **problem_of(result.data)}
    if hasattr(result, "network"):
        numbers |= {"history": result.history, "validation_history": result.validation_history}
        numbers |= {"output": reals(result.network.output([0.6, 0.8j]))}
    return numbers


def problem_of(data):
    return {"inputs": reals(data.inputs), "outputs": reals(data.outputs)} | (
        {} if data.target is None else {"target": reals(data.target)}
    )


def reals(array):
    return np.array(array, complex).ravel().view(float).round(12).tolist()
