import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from qnfl_qiskit.dqnn.comparisons import Preparations
from tests.dqnn.reference import random_states


def half_trained(widths, rank):
    pairs = random_states(3, widths[0], 1, rank), random_states(3, widths[-1], 2)
    fit = dqnn.train(*pairs, widths, seed=1, max_iterations=3)
    assert 0.02 < fit.loss < 0.7
    return fit


@pytest.mark.parametrize("rank", [None, 1, 2, 3])
def test_circuits_give_the_exact_cost_on_aer(rank):
    fit = half_trained((2, 1, 2), rank)
    assert qnfl.evaluate(fit, "aer_statevector").loss == pytest.approx(fit.loss, abs=1e-9)
    purifying = {None: 0, 1: 0, 2: 1, 3: 2}[rank]
    runs = Preparations(fit.training).through(fit.network.circuit())
    assert {circuit.num_qubits for circuit, _ in runs} == {5 + purifying}


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
@pytest.mark.parametrize("rank", [None, 4])
def test_each_overlap_test_measures_the_cost(overlap, rank):
    fit = half_trained((2, 2, 2), rank)
    measured = qnfl.evaluate(fit, "aer_shots", overlap=overlap, shots=8000, seed=1)
    assert measured.stderr < 0.007
    assert measured.cost == pytest.approx(fit.cost, abs=4 * measured.stderr)
    assert (measured.baseline, measured.jobs, measured.shots) == (fit.baseline, 1, 24_000)


def test_a_device_model_lowers_the_cost():
    fit = dqnn.train(*dqnn.unitary_example(2, seed=1)[0], seed=1)
    measured = qnfl.evaluate(fit, "fake_fez", seed=1)
    assert 0.5 < measured.cost < 1 - 4 * measured.stderr
