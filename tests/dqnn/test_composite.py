import itertools

import numpy as np
import pytest
from qiskit.quantum_info import random_unitary
from scipy.linalg import expm

from qnfl_qiskit import InputError, dqnn
from tests.dqnn.reference import unitary_by_definition


@pytest.mark.parametrize("d", [1, 2, 3, 8])
def test_unitary_is_the_product_of_exponentials(d):
    L = np.random.default_rng(d).normal(size=(d, d)) * 3
    assert dqnn.composite_unitary(L) == pytest.approx(unitary_by_definition(L), abs=1e-13)


@pytest.mark.parametrize("d", [2, 4, 8, 32])
def test_inverse_keeps_the_global_phase_and_the_ranges(d):
    unitary = random_unitary(d, seed=d)
    L = dqnn.composite_parameters(unitary)
    assert dqnn.composite_unitary(L) == pytest.approx(unitary.data, abs=1e-13)
    assert L.min() >= 0
    assert L.max() < 2 * np.pi
    assert np.triu(L, 1).max() <= np.pi / 2


def test_inverse_of_signed_permutations():
    for order in itertools.permutations(range(4)):
        matrix = np.diag([1, -1, 1j, -1])[list(order)]
        L = dqnn.composite_parameters(matrix)
        assert dqnn.composite_unitary(L) == pytest.approx(matrix, abs=1e-15)
    assert not dqnn.composite_parameters(np.eye(8)).any()


def test_parameters_within_their_ranges_are_unique():
    L = dqnn.haar_parameters(8, seed=3)
    assert dqnn.composite_parameters(dqnn.composite_unitary(L)) == pytest.approx(L, abs=1e-11)


@pytest.mark.parametrize("d", [3, 8])
def test_each_generator_gives_a_finite_shift_exactly(d):
    L = np.random.default_rng(d).normal(size=(d, d))
    unitary, generators = dqnn.composite_unitary(L), dqnn.composite_generators(L)
    for x, y in np.ndindex(d, d):
        shifted = L.copy()
        shifted[x, y] += 0.7
        expected = unitary @ expm(0.7j * generators[x, y])
        assert dqnn.composite_unitary(shifted) == pytest.approx(expected, abs=1e-13)


def test_haar_parameters_have_the_haar_moments():
    rng = np.random.default_rng(0)
    unitaries = dqnn.composite_unitary([dqnn.haar_parameters(4, rng) for _ in range(4000)])
    traces = np.abs(np.trace(unitaries, axis1=1, axis2=2)) ** 2
    assert traces.mean() == pytest.approx(1, abs=0.06)
    assert (traces**2).mean() == pytest.approx(2, abs=0.25)
    assert (np.abs(unitaries) ** 2).mean(axis=0) == pytest.approx(np.full((4, 4), 0.25), abs=0.015)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        (np.eye(2) * 1j, "composite_parameters"),
        (np.full((2, 2), np.nan), "finite"),
        (np.zeros((2, 3)), "square"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_bad_parameters(parameters, cause):
    with pytest.raises(InputError, match=cause):
        dqnn.composite_unitary(parameters)


def test_inverse_refuses_what_is_not_unitary():
    with pytest.raises(InputError, match="unitary is not unitary"):
        dqnn.composite_parameters(np.ones((2, 2)))
