import numpy as np
import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.brick import Wall
from qnfl_qiskit.circuits.cartan import near_identity
from qnfl_qiskit.losses.chain import ChainLoss
from qnfl_qiskit.methods.stuck import partial_restart
from tests.chains import product_pairs

WALL, RNG = Wall(30, 2), np.random.default_rng(0)
GATES = near_identity(len(WALL.bonds), 0.3, RNG)
DATA = product_pairs(WALL.ansatz.circuit.assign_parameters(WALL.angles_of(GATES)), 8)


def test_only_the_gates_near_a_wrong_one_start_again():
    loss, gates = (
        ChainLoss(DATA, WALL.ansatz, wall=WALL),
        GATES @ near_identity(len(GATES), 0.01, RNG),
    )
    assert partial_restart(loss, WALL, WALL.angles_of(gates), RNG) is None
    gates[WALL.bonds == 20] = np.eye(4)
    angles = WALL.angles_of(gates)
    restarted = partial_restart(loss, WALL, angles, RNG)
    cores = [each[: 9 * len(gates)].reshape(-1, 9)[:, 6:] for each in (angles, restarted)]
    changed = WALL.bonds[~np.isclose(*np.abs(np.cos(2 * np.array(cores))).sum(axis=2))]
    assert 20 in changed
    assert np.abs(changed - 20).max() <= 3


@pytest.mark.parametrize(
    ("options", "starts"),
    [({}, 3), ({"restarts": 0}, 1), ({"initial_point": WALL.angles_of(GATES) + 0.01}, 1)],
)
def test_unasked_a_wall_from_the_identity_tries_twice_where_it_cannot_fit(options, starts):
    target = WALL.ansatz.circuit.assign_parameters(WALL.angles_of(GATES))
    target.rzz(1.0, 10, 14)
    result = qnfl.train(product_pairs(target, 6), layers=2, seed=1, **options)
    assert result.starts == starts
    assert result.loss == pytest.approx(min(result.history), rel=0.05)
