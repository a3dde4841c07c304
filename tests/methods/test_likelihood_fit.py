import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, random_unitary

from qnfl_qiskit.circuits.counts import Counts, Evidence
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.methods.likelihood.fit import fit_error, most_likely
from qnfl_qiskit.methods.likelihood.method import sample_evidence
from tests.oracle import outcome_probabilities


def preparing(matrix):
    """A circuit whose first column is the state with this system-by-reference matrix."""
    state = matrix.T.ravel()
    unitary = np.linalg.qr(np.column_stack([state, np.eye(len(state))]))[0]
    circuit = QuantumCircuit(len(state).bit_length() - 1)
    circuit.unitary(Operator(unitary), circuit.qubits)
    return circuit


def qiskit_probabilities(probe, output, overlap):
    circuit = preparing(probe)
    test = OVERLAP_TESTS[overlap].circuit(circuit, range(circuit.num_qubits), preparing(output))
    return outcome_probabilities(test)


def read_evidence(coordinates, probes, shots, overlap, outcomes):
    counts = Counts.of(shots, outcomes.bit_length() - 1)
    return sample_evidence(OVERLAP_TESTS[overlap], coordinates, probes, counts)


def random_input(rng, d, references):
    matrix = rng.normal(size=(d, references)) + 1j * rng.normal(size=(d, references))
    return matrix / np.linalg.norm(matrix)


def measured(rng, target, inputs, shots, visibility=1.0):
    parts = []
    probes = np.array([random_unitary(len(target), seed=rng).data for _ in range(4)])
    for matrix in inputs:
        outcomes = []
        for probe in probes:
            ideal = qiskit_probabilities(probe @ matrix, target @ matrix, "destructive-swap")
            noisy = visibility * ideal + (1 - visibility) / len(ideal)
            outcomes.append(rng.choice(len(ideal), shots // (4 * len(inputs)), p=noisy))
        parts.append(
            read_evidence(matrix, probes, np.array(outcomes), "destructive-swap", len(ideal))
        )
    return Evidence(*map(np.concatenate, zip(*parts, strict=True)))


def infidelity(target, outputs):
    return 1 - abs(np.vdot(target, outputs) / len(target)) ** 2


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
@pytest.mark.parametrize("references", [1, 2])
def test_the_model_gives_the_probabilities_of_qiskits_circuit(overlap, references):
    rng = np.random.default_rng(references)
    basis = random_unitary(4, seed=1).data[:, :3]
    coordinates = random_input(rng, 3, references)
    probe, outputs = (random_unitary(4, seed=seed).data @ basis for seed in (2, 3))
    expected = qiskit_probabilities(probe @ coordinates, outputs @ coordinates, overlap)
    every_outcome = np.arange(len(expected), dtype=np.uint64)[None]

    rows, offsets, slopes, counts = read_evidence(
        coordinates, probe[None], every_outcome, overlap, len(expected)
    )

    in_pure_noise = counts / len(expected)
    predicted = in_pure_noise * (1 + offsets + slopes * np.abs(rows @ outputs.ravel()) ** 2)
    if overlap != "destructive-swap":
        expected = [expected[0], 1 - expected[0]]
    np.testing.assert_allclose(predicted, expected, atol=1e-6)


@pytest.mark.parametrize("visibility", [1.0, 0.6])
def test_the_fit_finds_the_map_and_the_noise_and_knows_its_error(visibility):
    rng = np.random.default_rng(4)
    errors, predicted, visibilities = [], [], []
    for _ in range(8):
        target = random_unitary(4, seed=rng).data
        inputs = [random_input(rng, 4, 2) for _ in range(3)]
        evidence = measured(rng, target, inputs, 6000, visibility)
        hypothesis = most_likely(evidence, (4, 4), rng)
        errors.append(infidelity(target, hypothesis.outputs))
        predicted.append(fit_error(evidence, hypothesis, 15))
        visibilities.append(hypothesis.visibility)
    assert max(errors) < 0.02
    assert 0.6 < np.mean(errors) / np.mean(predicted) < 1.4
    assert np.mean(visibilities) == pytest.approx(visibility, abs=0.03)


def test_a_fit_to_pure_noise_has_a_large_error():
    rng = np.random.default_rng(5)
    evidence = measured(rng, np.eye(4), [np.eye(4) / 2], 4000, visibility=0.0)
    assert fit_error(evidence, most_likely(evidence, (4, 4), rng), 15) > 0.1


def test_the_phase_between_orthogonal_inputs_stays_random():
    rng = np.random.default_rng(6)
    evidence = measured(rng, np.eye(2), [np.eye(2)[:, :1], np.eye(2)[:, 1:]], 2000)
    fits = np.array([most_likely(evidence, (2, 2), rng).outputs for _ in range(60)])
    phases = fits[:, 0, 0] * fits[:, 1, 1].conj()
    assert np.abs(phases).min() > 0.98
    assert abs(phases.mean()) < 0.35
