"""What every overlap test must do."""

import numpy as np
import pytest
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector, partial_trace

from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.compiling.native import compile_circuits
from tests.oracle import outcome_probabilities

each_test = pytest.mark.parametrize("test", OVERLAP_TESTS.values(), ids=list(OVERLAP_TESTS))


def expected_counts(circuit):
    probabilities = outcome_probabilities(circuit)
    outcomes = np.arange(len(probabilities), dtype=np.uint64)
    return Counts(np.zeros(len(outcomes), int), outcomes, probabilities, circuit.num_clbits)


@each_test
@pytest.mark.parametrize("seed", range(3))
def test_some_qubits_of_a_circuit_are_compared_in_the_given_order(test, seed, small_device):
    circuit, expected = random_circuit(4, 3, seed=seed), random_circuit(2, 4, seed=seed + 50)
    reduced = partial_trace(Statevector(circuit), [0, 2]).reverse_qargs().data
    state = Statevector(expected).data
    measured = test.circuit(circuit, [3, 1], expected)
    assert measured.num_qubits == 2 + test.qubits(2)
    for version in (measured, *compile_circuits([measured], small_device)):
        (loss,) = test.losses([expected_counts(version)])
        assert 1 - loss == pytest.approx(np.vdot(state, reduced @ state).real, abs=1e-9)


@each_test
def test_its_model_gives_the_probabilities_of_its_circuit(test):
    circuit, expected = random_circuit(3, 5, seed=1), random_circuit(3, 5, seed=2)
    counts = expected_counts(test.circuit(circuit, range(3), expected))
    model = test.model(Statevector(circuit).data[None], counts.bits)
    amplitudes = model.amplitudes(Statevector(expected).data[None])
    truth = np.bincount(model.cells(counts.outcomes), counts.counts)
    np.testing.assert_allclose(model.probabilities(abs(amplitudes) ** 2)[0], truth, atol=1e-6)
    in_pure_noise = np.bincount(model.cells(counts.outcomes)) / len(counts.outcomes)
    np.testing.assert_allclose(model.by_chance, in_pure_noise)


def test_shots_are_counted_by_setting_without_those_that_are_missing():
    shots = np.ma.masked_equal([[5, 1, 5, 9], [9, 9, 1, 1], [1, 0, 0, 2]], 9).astype(np.uint64)
    settings, outcomes, counts, *_ = Counts.of(shots, 3)
    found = list(zip(settings, outcomes, counts, strict=True))
    assert found == [(0, 1, 1), (0, 5, 2), (1, 1, 2), (2, 0, 2), (2, 1, 1), (2, 2, 1)]


@each_test
def test_states_of_different_sizes_are_refused(test):
    circuit = random_circuit(2, 2, seed=1)
    with pytest.raises(ValueError, match="2 qubits, and 1 are compared"):
        test.circuit(circuit, [0], circuit)


def draw_estimates(fidelities, shots, test, repeats=1500):
    rng, outcomes = np.random.default_rng(1), np.array([0, 3], np.uint64)
    assert test.passes(outcomes, 2).tolist() == [True, False]
    passing = (np.array(fidelities) - test.failed) / (1 - test.failed)
    estimates = [
        test.estimate([Counts([0, 0], outcomes, np.array([n, shots - n]), 2) for n in passes])
        for passes in rng.binomial(shots, passing, (repeats, len(passing)))
    ]
    errors = np.array([each.value for each in estimates]) - (1 - np.mean(fidelities))
    return errors, np.array([each.stderr for each in estimates])


@each_test
@pytest.mark.parametrize("fidelities", [[0.55], [0.1, 0.5, 0.95], [0.8] * 10])
def test_error_bars_cover_as_often_as_they_should(fidelities, test):
    errors, bars = draw_estimates(fidelities, 400, test)
    assert np.mean(abs(errors) <= bars) == pytest.approx(0.683, abs=0.04)
    assert np.mean(abs(errors) <= 2 * bars) == pytest.approx(0.954, abs=0.02)


@each_test
def test_bars_still_cover_when_hardly_a_shot_fails(test):
    errors, bars = draw_estimates([0.995], 200, test)
    assert np.mean(abs(errors) <= 2 * bars) > 0.95


def test_estimates_are_not_clipped():
    errors, _ = draw_estimates([0.0], 100, OVERLAP_TESTS["ancilla-swap"])
    assert abs(errors.mean()) < 0.008
