import numpy as np
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Statevector, partial_trace

import qnfl_qiskit as qnfl
from qnfl_qiskit import InputError, Notice, dqnn
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.pairs import as_pairs
from tests.dqnn.reference import random_states

TRAINING, VALIDATION = dqnn.unitary_example(seed=1)


@pytest.mark.parametrize("optimizer", METHODS)
@pytest.mark.parametrize("widths", [(2, 2, 2), (1, 3, 1, 2)])
def test_each_methods_gradient_against_finite_differences(optimizer, widths):
    pairs = as_pairs(random_states(5, widths[0], 1, rank=2), random_states(5, widths[-1], 2))
    objective = METHODS[optimizer].loss_type(widths, pairs.moments())
    start = objective.coordinates(dqnn.Network.random(widths, seed=3))
    offset, *directions = np.random.default_rng(4).normal(size=(4, start.size))
    x = start + 0.2 * offset
    loss, gradient = objective.value_and_gradient(x)
    assert objective.network(x).cost(*pairs) == pytest.approx(1 - loss, abs=1e-13)
    for direction in directions:
        up, down = (objective.value_and_gradient(x + step * direction)[0] for step in (1e-6, -1e-6))
        assert gradient @ direction == pytest.approx((up - down) / 2e-6, abs=1e-8)


def test_a_unitary_is_learned_for_twenty_seeds():
    evaluations = []
    for seed in range(20):
        training, validation = dqnn.unitary_example(seed=seed)
        fit = dqnn.train(*training, (2, 2, 2), validation=validation, seed=seed)
        assert fit.converged
        assert fit.beats_baseline
        assert fit.network.cost(*training) > 1 - 1e-8
        assert fit.network.cost(*validation) > 1 - 1e-6
        evaluations.append(fit.evaluations)
    assert np.median(evaluations) <= 50


@pytest.mark.parametrize("widths", [(2, 3, 2), (3, 3, 3), (2,) * 10, (2,) * 30])
def test_wide_and_deep_networks_learn(widths):
    training, validation = dqnn.unitary_example(20, qubits=widths[0], seed=2)
    assert dqnn.train(*training, widths, validation=validation, seed=2).validation_cost > 1 - 1e-6


def test_ascent_follows_the_gradient_to_the_maximum_along_it():
    steps = []
    fit = dqnn.train(
        *TRAINING, seed=1, optimizer="ascent", max_iterations=60, callback=steps.append
    )
    assert (np.diff(fit.history) > 0).all()
    assert 0.9 < fit.cost < 0.999
    assert (fit.stop_reason, fit.steps, fit.converged) == ("max_iterations", 60, False)
    before, move = steps[7].angles, steps[8].angles - steps[7].angles
    gradient = np.ravel(dqnn.Network.from_angles((2, 2, 2), before).gradient(*TRAINING))
    assert move / np.linalg.norm(move) == pytest.approx(gradient / np.linalg.norm(gradient))
    for share in (0.95, 1.05):
        beside = dqnn.Network.from_angles((2, 2, 2), before + share * move)
        assert beside.cost(*TRAINING) < fit.history[8]


@pytest.mark.parametrize("optimizer", METHODS)
def test_contradicting_pairs_end_at_a_maximum(optimizer):
    fit = dqnn.train([[1, 0], [1, 0]], np.eye(2), (1, 1), seed=1, optimizer=optimizer)
    assert (fit.stop_reason, fit.converged) == ("minimum", True)
    assert [fit.cost, fit.baseline, fit.ceiling] == pytest.approx([0.5] * 3)
    assert "On the training pairs" in repr(fit)


@pytest.mark.parametrize("optimizer", METHODS)
def test_histories_and_callbacks_describe_the_same_networks(optimizer):
    steps = []

    def stop_at_five(step):
        steps.append(step)
        return step.step == 5

    fit = dqnn.train(
        *TRAINING, validation=VALIDATION, seed=1, optimizer=optimizer, callback=stop_at_five
    )
    networks = [dqnn.Network.from_angles((2, 2, 2), step.angles) for step in steps]
    assert (fit.stop_reason, fit.steps) == ("callback", 5)
    assert fit.history == pytest.approx([network.cost(*TRAINING) for network in networks])
    assert fit.history == pytest.approx([1 - step.loss for step in steps])
    assert fit.validation_history == pytest.approx([one.cost(*VALIDATION) for one in networks])


def test_validation_pairs_are_never_trained_on():
    fits = [dqnn.train(*TRAINING, seed=1, validation=pairs) for pairs in (None, VALIDATION)]
    assert np.array_equal(fits[0].network.angles, fits[1].network.angles)
    assert fits[0].beats_baseline is None


def test_the_baseline_is_the_best_constant_of_the_training_pairs():
    wanted = np.array([0.6, 0.8j])
    other = np.array([0.8, -0.6j])
    inputs = random_states(4, 1, 1)
    validation = inputs[:2], [other, [1, 0]]
    fit = dqnn.train(inputs, [wanted] * 3 + [other], validation=validation, seed=1)
    assert [fit.baseline, fit.validation_baseline] == pytest.approx([0.75, 0.18])
    assert "constant output: 0.7500" in fit._repr_html_()


def test_a_drawn_seed_repeats_the_run():
    fit = dqnn.train(*TRAINING)
    assert dqnn.train(*TRAINING, seed=fit.seed).history == fit.history


def test_start_from_a_network():
    trained = dqnn.train(*TRAINING, (2, 3, 2), seed=1, tol=1e-10).network
    fit = dqnn.train(*TRAINING, start=trained)
    assert (fit.steps, fit.converged, fit.network.widths) == (0, True, (2, 3, 2))


@pytest.mark.parametrize("as_matrices", [False, True])
def test_rounded_pairs_converge_like_exact_ones(as_matrices):
    inputs = [np.outer(v, v.conj()) for v in TRAINING.inputs] if as_matrices else TRAINING.inputs
    with pytest.warns(Notice):
        fit = dqnn.train(np.round(inputs, 4), TRAINING.outputs.round(3), seed=1)
    assert fit.converged
    assert fit.network.cost(*VALIDATION) > 0.999


def test_a_saved_run_is_read_back_whole(tmp_path):
    options = {"validation": VALIDATION, "out": tmp_path, "uncertainty": True, "tol": 1e-3}
    fit = dqnn.train(*TRAINING, **options)
    files = {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!.]*")}
    for loaded in (qnfl.load_result(tmp_path), dqnn.train(*TRAINING, **options)):
        assert loaded.as_dict() == fit.as_dict()
        assert loaded.validation_history == fit.validation_history
    assert files == {path: path.stat().st_mtime_ns for path in files}
    circuit = qasm3.load(tmp_path / "circuit.qasm")
    output = partial_trace(Statevector.from_label("000001").evolve(circuit), range(4))
    assert output.data == pytest.approx(fit.network.output([0, 1, 0, 0]).data, abs=1e-9)
    with pytest.raises(InputError, match="different work"):
        dqnn.train(*VALIDATION, **options)


def test_an_interrupted_run_is_kept_and_goes_on(tmp_path):
    def interrupt(step):
        if step.step == 4:
            raise KeyboardInterrupt

    options = {"validation": VALIDATION, "out": tmp_path}
    first = dqnn.train(*TRAINING, **options, seed=1, callback=interrupt)
    second = dqnn.train(*TRAINING, **options, max_iterations=8)
    last = dqnn.train(*TRAINING, **options)
    assert (first.stop_reason, first.cost) == ("interrupted", pytest.approx(first.history[4]))
    assert (second.stop_reason, second.steps) == ("max_iterations", 8)
    assert last.converged
    assert last.history[:5] == pytest.approx(first.history)
    assert len(last.validation_history) == len(last.history)
    assert last.evaluations > second.evaluations > first.evaluations


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"optimizer": "nft"}, "Unknown optimizer"),
        ({"optimizer": "adam"}, "needs a backend with shots"),
        ({"backend": "aer_statevector"}, "Train with the backend 'exact'"),
        ({"target": np.eye(2)}, "target takes 1 qubits to 1"),
        ({"start": "zero"}, "Unknown start"),
        ({"start": dqnn.Network.random((2, 2), seed=1), "widths": (2, 2, 2)}, "start has widths"),
        ({"widths": (3, 2)}, "inputs has 2 qubits"),
        ({"tol": -1}, "tol"),
        ({"max_iterations": 1.5}, "max_iterations"),
        ({"callback": 3}, "callback"),
        ({"validation": VALIDATION.inputs}, r"\(inputs, outputs\)"),
        ({"validation": ([[1, 0]], [[1, 0]])}, "validation inputs has 1 qubit"),
    ],
)
def test_bad_options_leave_no_folder(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        dqnn.train(*TRAINING, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
