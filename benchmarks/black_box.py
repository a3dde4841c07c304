"""Learning by randomized measurement: its figures, its error bars, and tomography beside it.

`tomography` needs `pip install qiskit-experiments`.
"""

import argparse
import statistics
import time

from timing import duration, print_table, use_one_core

use_one_core()

import numpy as np  # noqa: E402
from families import bonds, ising  # noqa: E402
from qiskit import QuantumCircuit  # noqa: E402
from qiskit.circuit.library import RXGate  # noqa: E402
from qiskit_aer import AerSimulator  # noqa: E402
from qiskit_aer.noise import NoiseModel, coherent_unitary_error  # noqa: E402

import qnfl_qiskit as qnfl  # noqa: E402


def entangled(target, seed):
    qubits = getattr(target, "num_qubits", None) or len(target).bit_length() - 1
    return qnfl.random_training_set(target, 1, 2**qubits, amplitudes="equal", seed=seed)


def haar(qubits, seed):
    return entangled(qnfl.random_target(qubits, seed), seed)


def heisenberg(qubits, seed):
    """Two Trotter steps, with random couplings and fields."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(qubits)
    couplings, fields = rng.uniform(0.5, 1.0, qubits), rng.normal(0, 0.8, qubits)
    for _ in range(2):
        for first, second in bonds(qubits):
            for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
                gate(couplings[first], first, second)
        for qubit, field in enumerate(fields):
            circuit.rz(field, qubit)
    return circuit


def trotter_samples(ansatz, seed):
    angles = np.random.default_rng(seed).uniform(0.2, 1.2, ansatz.num_parameters)
    target = ansatz.assign_parameters(angles)
    return qnfl.random_training_set(target, 4, structure="product", seed=seed)


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def train(data, seed, ansatz=None, **options):
    options = {"backend": "aer_shots", "overlap": "randomized", **options}
    return timed(qnfl.train, data, ansatz, seed=seed, progress=False, **options)


def median(runs, name):
    return statistics.median(getattr(result, name) or 0 for result, _ in runs)


def median_time(runs):
    return duration(statistics.median(seconds for _, seconds in runs))


def scaling(targets):
    def row(qubits):
        runs = [train(haar(qubits, seed), seed) for seed in range(targets * max(1, 5 - qubits))]
        fits = [timed(qnfl.refit, result, seed=1) for result, _ in runs[:3]]
        d, shots, risk = 2**qubits, median(runs, "shots"), median(runs, "risk")
        ratios = f"{risk * shots / d**2:.2f}", f"{risk * shots * 4 / (d * (d - 1)):.1f}"
        errors = f"{risk:.4f}", f"{median(runs, 'fit_error'):.4f}"
        return qubits, f"{shots:,.0f}", *errors, *ratios, median_time(fits), median_time(runs)

    train(haar(5, 0), 0)
    header = ["Qubits", "Shots", "Risk", "`fit_error`", "In d²/shots", "Times the limit"]
    print_table([*header, "The fit", "With Aer"], map(row, range(2, 7)))


def device(targets):
    def row(name, runs):
        counts = (f"{median(runs, key):,.0f}" for key in ("cz", "shots", "jobs", "qpu_seconds"))
        risks = f"{median(runs, 'risk'):.4f}", f"{max(result.risk for result, _ in runs):.4f}"
        return name, *counts, *risks, f"{median(runs, 'fit_error'):.4f}", median_time(runs)

    seeds, on_fez, ansatz = range(targets), {"backend": "fake_fez"}, ising(8, 1)
    train(haar(2, 0), 0, **on_fez)
    chains = [train(entangled(heisenberg(6, s), s), s, as_written=True, **on_fez) for s in seeds]
    cases = {
        "Haar, 4 qubits": [train(haar(4, s), s, budget=100_000, **on_fez) for s in seeds],
        "two Heisenberg steps, 6 qubits, as written": chains,
        "an Ising step, 8 qubits, its own ansatz, 4 product samples": [
            train(trotter_samples(ansatz, s), s, ansatz, budget=20_000, as_written=True, **on_fez)
            for s in seeds
        ],
    }
    header = ["Target", "CZ", "Shots", "Jobs", "Device seconds", "Risk", "Worst", "`fit_error`"]
    print_table([*header, "CPU time"], (row(*case) for case in cases.items()))

    def shortened(run):
        short, seconds = timed(qnfl.shorten, run, "line", seed=1, progress=False)
        return run.cnots, f"{run.risk:.4f}", short.cnots, f"{short.risk:.5f}", duration(seconds)

    header = ["CNOTs", "Risk", "CNOTs, shortened", "Risk, shortened", "CPU time"]
    print_table(header, (shortened(run) for run, _ in chains))


def process_tomography(target, shots, seed):
    """Its default fitter, and then the nearest unitary."""
    from qiskit_experiments.library import ProcessTomography

    circuit = QuantumCircuit(qubits := len(target).bit_length() - 1)
    circuit.unitary(target, circuit.qubits)
    each = max(1, round(shots / 12**qubits))
    run = ProcessTomography(circuit).run(AerSimulator(), shots=each, seed_simulator=seed)
    choi = run.block_for_results().analysis_results("state", dataframe=True).value.iloc[0].data
    left, _, right = np.linalg.svd(np.linalg.eigh(choi).eigenvectors[:, -1].reshape(target.shape).T)
    return qnfl.risk(target, left @ right), each * 12**qubits


def tomography(targets):
    def row(qubits):
        theirs, ours = [], []
        for seed in range(targets if qubits < 4 else 1):
            data = haar(qubits, seed)
            (risk, shots), seconds = timed(process_tomography, data.target, 200 * 4**qubits, seed)
            theirs.append((risk, seconds))
            ours.append(train(data, seed, budget=shots))
        risk, seconds = map(statistics.median, zip(*theirs, strict=True))
        own_risk, own_seconds = median(ours, "risk"), statistics.median(each[1] for each in ours)
        risks = f"{risk:.4f}", f"{own_risk:.4f}", f"{risk / own_risk:.1f}"
        times = duration(seconds), duration(own_seconds), f"{seconds / own_seconds:.0f}"
        return qubits, f"{shots:,}", *risks, *times

    train(haar(4, 0), 0)
    header = ["Qubits", "Shots", "Its risk", "Ours", "Ratio", "Its CPU time", "Ours", "Ratio"]
    print_table(header, map(row, (2, 3, 4)))


def over_rotating(share):
    noise = NoiseModel(basis_gates=["rz", "sx", "x", "cz"])
    for gate, angle in {"sx": np.pi / 2, "x": np.pi}.items():
        error = coherent_unitary_error(RXGate(share * angle).to_matrix())
        noise.add_all_qubit_quantum_error(error, gate)
    return AerSimulator(noise_model=noise)


def errors(targets):
    own = ising(4, 1)
    cases = {
        "Haar, 2 qubits, destructive swap": (lambda s: haar(2, s), {"overlap": "destructive-swap"}),
        "Haar, 2 qubits": (lambda s: haar(2, s), {}),
        "Heisenberg, 3 qubits": (lambda s: entangled(heisenberg(3, s), s), {"as_written": True}),
        "Ising, 4 qubits, its own ansatz": (
            lambda s: trotter_samples(own, s),
            {"as_written": True, "ansatz": own},
        ),
    }

    def cell(draw, options, share):
        options = {**options, "backend": over_rotating(share), "budget": 200_000}
        runs = [train(draw(seed), seed, **options) for seed in range(targets)]
        ratios = [(run.fit_error + run.systematic_error) / run.risk for run, _ in runs]
        return f"{median(runs, 'risk'):.3f}: {min(ratios):.1f} to {max(ratios):.1f}"

    shares = 0.02, 0.05, 0.1
    rows = ([name, *(cell(*case, share) for share in shares)] for name, case in cases.items())
    print_table(["Target", *(f"{share:.0%}" for share in shares)], rows)


def coverage(_):
    def row(name, runs):
        measured = [qnfl.evaluate(run, "fake_fez", risk=True, seed=s) for s, run in enumerate(runs)]
        pairs = zip(measured, runs, strict=True)
        covered = sum(abs(each.risk - run.risk) <= 1.96 * each.risk_stderr for each, run in pairs)
        risks = f"{min(run.risk for run in runs):.3f} to {max(run.risk for run in runs):.2f}"
        bar = statistics.median(each.risk_stderr for each in measured)
        floor = statistics.median(each.noise_floor for each in measured)
        return name, risks, f"{floor:.2f}", f"{bar:.4f}", f"{covered} of {len(runs)}"

    def partly(draw, ansatz=None):
        """Runs that stopped early or late, so that their risks differ."""
        options = {"for_device": True, "progress": False}
        return [
            qnfl.train(draw(s), ansatz, max_iterations=2 + s % 25, seed=s, **options)
            for s in range(100)
        ]

    own = ising(6, 1)
    cases = {
        "Haar, 2 qubits": lambda: partly(lambda s: haar(2, s)),
        "Heisenberg, 3 qubits": lambda: partly(lambda s: entangled(heisenberg(3, s), s)),
        "Ising, 6 qubits": lambda: partly(lambda s: trotter_samples(own, s), own),
    }
    header = ["Target", "True risks", "Noise floor", "Standard error", "95% interval covers"]
    print_table(header, (row(name, runs()) for name, runs in cases.items()))


if __name__ == "__main__":
    parts = {each.__name__: each for each in (scaling, device, tomography, errors, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--targets", type=int, default=5)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.targets)
