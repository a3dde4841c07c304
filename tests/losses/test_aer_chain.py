import numpy as np
import pytest

from qnfl_qiskit.data.chain.mps import MatrixProductState
from qnfl_qiskit.losses.aer_chain import evolved_on_aer
from tests.chains import infidelity, random_state, random_wall, vector_of


def test_an_entangled_input_reaches_aer_whole():
    given, wall = random_state(7, 3, np.random.default_rng(0)), random_wall(7, 2)
    made = evolved_on_aer(given, wall.compose(wall.inverse()))
    assert infidelity(vector_of(made), vector_of(given)) < 1e-10


def test_a_deep_circuit_runs_if_it_entangles_little_and_gives_none_if_it_was_truncated():
    zeros, wall = MatrixProductState.product(np.tile([1, 0], (60, 1))), random_wall(60, 2)
    there_and_back = wall.compose(wall.inverse()).repeat(12).decompose()
    assert abs(evolved_on_aer(zeros, there_and_back).inner(zeros)) == pytest.approx(1)
    assert evolved_on_aer(zeros, wall, max_bond=2) is None
