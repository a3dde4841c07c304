import numpy as np
import pytest

from qnfl_qiskit import TrainingSet, analyze, random_target, random_training_set
from tests.data.states import gaussian, normalised

pytestmark = pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")


def significant(rows, digits=5):
    return np.vectorize(lambda x: float(f"{x:.{digits}g}"))(rows.view(float)).view(complex)


DAMAGE = {
    "four decimals": lambda rows: rows.round(4),
    "eight decimals": lambda rows: rows.round(8),
    "four decimals, normalised": lambda rows: normalised(rows.round(4)),
    "four decimals in single precision": lambda rows: rows.round(4).astype(np.complex64),
    "significant digits": significant,
    "significant digits, normalised": lambda rows: normalised(significant(rows)),
    "single precision": lambda rows: rows.astype(np.complex64),
    "single precision, normalised": lambda rows: normalised(rows.astype("c8").astype(complex)),
}
DESIGNS = [
    (1, 3, 1, "dependent", "equal"),
    (2, 4, 1, "orthogonal", "equal"),
    (3, 3, 2, "orthogonal", [1, 0.0101]),
    (3, 3, 2, "varying-rank", "equal"),
    (6, 4, 3, "dependent", [1, 0.5, 0.012]),
]


def pairs_of(data):
    return np.array(data.inputs), np.array(data.outputs)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("design", DESIGNS)
def test_rounded_data_keep_their_ranks_and_clusters(design, damage):
    exact = random_training_set(random_target(design[0], 1), *design[1:], seed=2)
    data = TrainingSet(*map(DAMAGE[damage], pairs_of(exact)), design[0])
    assert data.geometry.ranks == exact.geometry.ranks
    assert data.geometry.cluster_dimensions == exact.geometry.cluster_dimensions
    assert analyze(data).misfit < max(data.loss_floor, 1e-9)


def test_the_floor_is_just_above_the_true_targets_loss():
    exact = random_training_set(random_target(4, 1), 4, 4, "dependent", seed=1)
    inputs, outputs = pairs_of(exact)
    both = TrainingSet(inputs.round(4), outputs.round(4), 4)
    only_outputs = TrainingSet(inputs, outputs.round(4), 4)
    assert (both.precision, only_outputs.precision) == (1e-4, exact.precision)
    for data in (both, only_outputs):
        assert data.loss_floor / 10 < data.loss_of(exact.target) < data.loss_floor
    assert TrainingSet(inputs, outputs, 4).loss_floor == 0


@pytest.mark.parametrize("noise", [1e-6, 1e-4, 1e-2])
def test_noise_in_the_outputs_lowers_no_rank(noise):
    rng = np.random.default_rng(1)
    random = random_training_set(random_target(3, 1), 4, 2, amplitudes=[1, 1e-6], seed=1)
    chain = TrainingSet.from_target(random.target, normalised(np.eye(8) + 1e-3 * np.eye(8, k=1)))
    for exact in (random, chain):
        inputs, outputs = pairs_of(exact)
        data = TrainingSet(inputs, normalised(outputs + noise * gaussian(rng, *outputs.shape)), 3)
        assert data.geometry.ranks == exact.geometry.ranks
        assert data.geometry.cluster_dimensions == (8,)


def test_noise_that_shows_in_the_inputs_norms_adds_no_rank():
    rng = np.random.default_rng(1)
    exact = random_training_set(random_target(3, 1), 6, 2, "dependent", "equal", seed=1)
    data = TrainingSet(*(rows + 1e-5 * gaussian(rng, *rows.shape) for rows in pairs_of(exact)), 3)
    assert (data.geometry.ranks, data.geometry.known_dimension) == ((2,) * 6, 2)


def test_short_numbers_are_not_taken_for_coarse_rounding():
    state = np.zeros(64 * 64)
    state[0], state[65] = 1.0, 0.01
    assert TrainingSet.from_target(np.eye(64), [state]).geometry.ranks == (2,)


def test_a_given_precision_decides():
    inputs = random_training_set(np.eye(4), 1, 2, amplitudes=[1, 1e-4], seed=1).inputs
    assert TrainingSet(inputs, inputs, 2).geometry.ranks == (2,)
    assert TrainingSet(inputs, inputs, 2, precision=1e-3).geometry.ranks == (1,)
