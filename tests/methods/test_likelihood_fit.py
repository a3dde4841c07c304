"""The model of the counts, against Qiskit's circuits and finite differences."""

import numpy as np
import pytest
from qiskit.quantum_info import random_unitary

from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.data.geometry.outputs import infidelity
from qnfl_qiskit.methods.likelihood.checks import isometry_error, residuals
from qnfl_qiskit.methods.likelihood.isometry import most_likely
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.options import OPTIONS
from qnfl_qiskit.training.setup import CircuitSetup
from tests.oracle import outcome_probabilities
from tests.problems import problem

(OVERLAPS,) = (option.choices() for option in OPTIONS if option.name == "overlap")


class Bench:
    """A loss's own circuits at random settings, with Qiskit's probabilities."""

    def __init__(self, data, overlap="randomized", settings=24):
        self.loss = CircuitSetup(data, {"backend": "aer_shots", "overlap": overlap}).objective()
        self.geometry, self.truth = data.geometry, data.target @ data.geometry.basis
        start = np.zeros(self.loss.ansatz.num_parameters)
        self.settings = self.loss.draw(settings, start, np.random.default_rng(1))
        self.probabilities = [
            np.array(
                [
                    outcome_probabilities(circuit.assign_parameters(row[: circuit.num_parameters]))
                    for row in self.settings
                ]
            )
            for circuit in self.loss.circuits.build()
        ]

    def likelihood(self, tables, places=None, is_noisy=True):
        counts = []
        for table in tables:
            settings, outcomes = np.nonzero(table)
            own = None if places is None else places[settings]
            bits = table.shape[1].bit_length() - 1
            counts.append(Counts(settings, outcomes.astype("u8"), table[table != 0], bits, own))
        inputs = [pair.input_matrix for pair in self.loss.pairs]
        evidence = self.loss._evidence(inputs, self.settings, counts)._replace(is_noisy=is_noisy)
        return Likelihood(evidence, self.geometry.basis, self.geometry.cluster_dimensions)

    def drawn(self, shots, rng, visibility=1.0, misreading=None):
        tables = []
        for ideal in self.probabilities:
            ideal = ideal if misreading is None else ideal @ misreading.T
            noisy = visibility * ideal + (1 - visibility) / ideal.shape[1]
            tables.append(rng.multinomial(shots // len(ideal) // len(self.probabilities), noisy))
        return tables


@pytest.fixture(scope="module")
def bench():
    return Bench(problem(rank=2, samples=3, amplitudes=[0.8, 0.6]))


@pytest.mark.parametrize("overlap", [name for name in OVERLAPS if name != "tomography"])
def test_the_model_gives_qiskits_probabilities_and_its_own_gradient(overlap):
    own = Bench(problem(3, 2, 3, structure="varying-rank", amplitudes="random"), overlap, 2)
    likelihood = own.likelihood(own.probabilities)
    for block in likelihood.blocks:
        block.assume(np.eye(1, block.noise.shape[1]))
        predicted = block.predicted(block.amplitudes(block.states(own.truth)))
        np.testing.assert_allclose(predicted, block.counts, atol=2e-6)
        block.assume(np.linspace(0.1, 0.02, block.noise.size)[None] + 0.6 * block.noise)

    rng = np.random.default_rng(0)
    at = random_unitary(8, seed=1).data @ own.geometry.basis
    step = rng.normal(size=(*at.shape, 2)).view(complex)[..., 0] / 1000
    rise = likelihood(at + step)[0] - likelihood(at - step)[0]
    assert 2 * np.vdot(likelihood(at)[1], step).real == pytest.approx(rise, rel=0.01)


@pytest.mark.parametrize("visibility", [1.0, 0.6])
def test_the_fit_finds_the_map_and_the_noise_and_knows_its_error(bench, visibility):
    rng, errors, predicted, visibilities = np.random.default_rng(4), [], [], []
    for _ in range(12):
        likelihood = bench.likelihood(bench.drawn(9000, rng, visibility), is_noisy=False)
        outputs = most_likely(likelihood, rng)
        errors.append(infidelity(bench.truth, outputs, [4]))
        predicted.append(isometry_error(likelihood, outputs))
        visibilities.append(likelihood.visibility)
        assert residuals(likelihood, outputs).are_small
    assert 0.7 < np.mean(errors) / np.mean(predicted) < 1.4
    assert np.mean(visibilities) == pytest.approx(visibility, abs=0.03)


def test_each_qubits_readout_error_is_found_and_leaves_no_bias(bench):
    flips = np.array([[0.01, 0.12], [0.08, 0.0], [0.03, 0.2]])
    first, second, third = (np.array([[1 - up, down], [up, 1 - down]]) for up, down in flips)
    rng = np.random.default_rng(0)
    tables = bench.drawn(4_000_000, rng, 0.9, np.kron(third, np.kron(second, first)))
    errors = []
    for is_noisy in (False, True):
        likelihood = bench.likelihood(tables, is_noisy=is_noisy)
        errors.append(infidelity(bench.truth, most_likely(likelihood, rng), [4]))
    np.testing.assert_allclose(likelihood.blocks[0].noise[0], [0.9, *flips.ravel()], atol=0.01)
    assert errors[1] < 1e-4 < errors[0] / 10


def test_a_bad_place_costs_only_its_own_shots(bench):
    rng, places = np.random.default_rng(0), np.arange(24) % 3 * 5
    errors = np.zeros(2)
    for _ in range(6):
        tables = bench.drawn(30_000, rng, np.where(places == 0, 0.97, 0.02)[:, None])
        for index, told in enumerate([None, places]):
            likelihood = bench.likelihood(tables, told)
            errors[index] += infidelity(bench.truth, most_likely(likelihood, rng), [4])
    assert likelihood.blocks[0].noise[:, 0] == pytest.approx([0.97, 0, 0], abs=0.08)
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize("angle", [0.0, 0.3])
def test_the_residuals_tell_how_far_outputs_are_from_the_true_ones(bench, angle):
    rng = np.random.default_rng(2)
    wrong = np.diag(np.exp(1j * angle * np.array([1, -1, 0.5, 0]))) @ bench.truth
    likelihood = bench.likelihood(bench.drawn(100_000, rng, 0.8))
    likelihood.fit_noise(wrong, 4)
    left, (block,) = residuals(likelihood, wrong), likelihood.blocks
    loss = 1 - np.mean(abs(np.vecdot(block.states(wrong), block.states(bench.truth))) ** 2)
    assert left.miss.value == pytest.approx(0.8 * loss, rel=0.5, abs=0.001)
    assert left.misses == (angle > 0)


def test_counts_that_no_unitary_gives_fail_the_goodness_of_fit_test(bench):
    rng = np.random.default_rng(3)
    likelihood = bench.likelihood([rng.permutation(each) for each in bench.drawn(20_000, rng)])
    assert residuals(likelihood, most_likely(likelihood, rng)).misfits


def test_a_fit_to_pure_noise_has_a_large_error(bench):
    rng = np.random.default_rng(5)
    likelihood = bench.likelihood(bench.drawn(4000, rng, visibility=0.0))
    assert isometry_error(likelihood, most_likely(likelihood, rng)) > 0.1


def test_the_phase_between_orthogonal_inputs_stays_random():
    own, rng = Bench(problem(1, 1, 2, structure="orthogonal")), np.random.default_rng(6)
    likelihood = own.likelihood(own.drawn(2000, rng), is_noisy=False)
    overlaps = np.array([np.vecdot(own.truth.T, most_likely(likelihood, rng).T) for _ in range(50)])
    phases = overlaps[:, 0] * overlaps[:, 1].conj()
    assert np.abs(phases).min() > 0.98
    assert abs(phases.mean()) < 0.35
