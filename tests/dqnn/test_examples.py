from dataclasses import replace

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, concurrence, partial_trace

from qnfl_qiskit import InputError, dqnn
from tests.dqnn.reference import random_states


@pytest.mark.parametrize("rank", [None, 1, 2, 4])
def test_properties_equal_qiskits(rank):
    states = random_states(10, 2, 1, rank)
    found, purities = dqnn.state_properties(states)
    matrices = list(map(DensityMatrix, states))
    assert found == pytest.approx([concurrence(rho) for rho in matrices], abs=1e-6)
    assert purities == pytest.approx([(4 * rho.purity().real - 1) / 3 for rho in matrices])
    chances = np.abs(dqnn.property_states(states)) ** 2
    assert chances.sum(axis=1) == pytest.approx(np.ones(10))
    assert pytest.approx(np.array([found, purities])) == 2 * chances[:, [0, 3]].T


def test_unitary_example_has_one_unitary():
    training, validation = dqnn.unitary_example(seed=1)
    target = np.linalg.lstsq(*training)[0]
    assert (training.size, validation.size) == (10, 90)
    assert validation.inputs @ target == pytest.approx(validation.outputs)
    assert target @ target.conj().T == pytest.approx(np.eye(4))


@pytest.mark.parametrize("mixed", [False, True])
def test_two_copies_hold_the_same_state_twice(mixed):
    one, two = (dqnn.properties_example(3, copies=n, mixed=mixed, seed=1)[0] for n in (1, 2))
    assert two.outputs == pytest.approx(dqnn.property_states(one.inputs))
    for single, double in zip(one.inputs, two.inputs, strict=True):
        for dropped in ([0, 1], [2, 3]):
            assert partial_trace(DensityMatrix(double), dropped) == DensityMatrix(single)


def test_constant_baseline_and_two_copy_ceiling():
    pairs, _ = dqnn.properties_example(100_000, copies=2, seed=1)
    state = np.linalg.eigh(pairs.best_constant()).eigenvectors[:, -1]
    baseline = np.mean(np.abs(pairs.outputs @ state.conj()) ** 2)
    assert baseline == pytest.approx(0.967467, abs=4e-4)
    assert np.abs(state) == pytest.approx([0.5392, 0.3104, 0.3104, 0.7187], abs=2e-3)
    assert dqnn.two_copy_ceiling(*pairs) - baseline == pytest.approx(0.968918 - 0.967467, abs=5e-5)


def test_one_copy_does_not_beat_a_constant():
    training, fresh = dqnn.properties_example(70, 5000, seed=1)
    fit = dqnn.train(*training, validation=fresh, seed=1, max_iterations=200)
    assert fit.cost > fit.baseline > 0.95
    assert fit.validation_cost < fit.validation_baseline
    assert fit.beats_baseline is False
    assert "no better than a constant" in " ".join(repr(fit).split())


def test_two_copies_come_near_their_ceiling():
    training, fresh = dqnn.properties_example(2000, 4000, copies=2, mixed=True, seed=2)
    fit = replace(dqnn.train(*training, seed=2, max_iterations=400), validation=fresh)
    ceiling = dqnn.two_copy_ceiling(*fresh)
    assert fit.network.widths == (4, 2, 2)
    assert fit.beats_baseline
    assert ceiling == pytest.approx(0.8945, abs=5e-3)
    assert fit.validation_cost == pytest.approx(ceiling, abs=1e-3)


def test_bad_examples():
    with pytest.raises(InputError, match="copies must be at most 2"):
        dqnn.properties_example(copies=3)
    with pytest.raises(InputError, match="pairs must be at most"):
        dqnn.unitary_example(10**9)
    with pytest.raises(InputError, match="two copies"):
        dqnn.two_copy_ceiling(*dqnn.properties_example(seed=1)[0])
    with pytest.raises(InputError, match="states has 1 qubit"):
        dqnn.state_properties([[1, 0]])
