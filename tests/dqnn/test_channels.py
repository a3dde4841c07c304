from dataclasses import replace

import numpy as np
import pytest
from qiskit.quantum_info import (
    Choi,
    DensityMatrix,
    Kraus,
    average_gate_fidelity,
    random_quantum_channel,
    random_unitary,
    state_fidelity,
)
from qiskit_aer.noise import amplitude_damping_error

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from qnfl_qiskit.dqnn.pairs import as_pairs, constant_channel
from tests.dqnn.reference import output_by_definition, random_states
from tests.oracle import half_squared_distances
from tests.problems import mixed_problems, problem

PROBLEMS = mixed_problems()


def said(fit):
    return " ".join(repr(fit).split())


@pytest.mark.parametrize("widths", [(2, 1), (1, 2, 3), (2, 3, 2)])
def test_the_channel_is_the_network(widths):
    network = dqnn.Network.random(widths, seed=1)
    (state,) = random_states(1, widths[0], 1, rank=2)
    assert network.channel().is_cptp()
    made = DensityMatrix(state).evolve(network.channel()).data
    assert made == pytest.approx(output_by_definition(network, state), abs=1e-13)


@pytest.mark.parametrize("name", list(PROBLEMS)[:2] + list(PROBLEMS)[3:])
def test_cost_and_gradient_on_mixed_outputs(name):
    data, network = PROBLEMS[name], dqnn.Network.random((2, 1, 2), seed=2)
    direction = np.random.default_rng(1).normal(size=network.angles.size)

    def wanted(step):
        moved = dqnn.Network.from_angles(network.widths, network.angles + step * direction)
        return 1 - half_squared_distances(data, moved.channel()).mean()

    gradient = np.concatenate([each.ravel() for each in network.gradient(data)])
    assert network.cost(data) == pytest.approx(wanted(0), abs=1e-13)
    assert gradient @ direction == pytest.approx((wanted(1e-6) - wanted(-1e-6)) / 2e-6, abs=1e-7)


@pytest.mark.parametrize("data", [PROBLEMS["all at once"], problem(rank=2, samples=2)])
def test_fidelities_beside_a_reference(data):
    network = dqnn.Network.random((2, 2), seed=1)
    made = [DensityMatrix(state).evolve(network.channel(), [0, 1]) for state in data.inputs]
    wanted = list(map(state_fidelity, made, data.outputs))
    assert network.fidelities(data) == pytest.approx(wanted, abs=1e-7)


def test_many_mixed_pairs_shrink_without_changing_the_cost():
    pairs = as_pairs(random_states(70, 2, 1), random_states(70, 1, 2, rank=2))
    chain = dqnn.Network.random((2, 1), seed=1).chain
    assert len(pairs.moments().inputs) == 16
    assert chain.cost(pairs.moments()) == pytest.approx(
        pairs.costs(chain.forward).mean(), abs=1e-13
    )


@pytest.mark.parametrize(("inputs", "outputs"), [(2, 2), (4, 2), (2, 4), (4, 4)])
def test_a_random_channel_is_learned_by_default(inputs, outputs):
    channel = random_quantum_channel(inputs, outputs, seed=1)
    fit = dqnn.train(qnfl.random_training_set(channel, 2 * inputs**2, seed=1), seed=1)
    assert fit.converged
    assert fit.distance == pytest.approx(
        np.linalg.norm((fit.network.channel() - Choi(channel)).data)
    )
    assert fit.distance < 1e-3


def test_one_entangled_pair_is_enough_and_few_plain_ones_are_not(tmp_path):
    channel = amplitude_damping_error(0.3)
    dqnn.train(qnfl.random_training_set(channel, 1, 2, seed=1), seed=1, out=tmp_path)
    whole, few = (
        qnfl.load_result(tmp_path),
        dqnn.train(qnfl.random_training_set(channel, 2), seed=1),
    )
    assert whole.distance < 1e-3 < few.distance
    assert whole.cost == pytest.approx(1)
    assert "other channels may fit" in said(few)
    assert "other channels may fit" not in said(whole)


def test_the_risk_is_the_loss_on_fresh_inputs():
    network, unitary = dqnn.Network.random((1, 2, 1), seed=1), random_unitary(2, seed=1)
    assert network.risk(unitary) == pytest.approx(
        1 - average_gate_fidelity(network.channel(), unitary)
    )
    six = np.array([[2, 0], [0, 2], [1, 1], [1, -1], [1, 1j], [1, -1j]])  # as good as all states
    channel = random_quantum_channel(2, seed=2)
    fresh = qnfl.TrainingSet.from_target(channel, six / np.linalg.norm(six, axis=1, keepdims=True))
    assert network.risk(channel) == pytest.approx(1 - network.cost(fresh))


def test_the_helstrom_bound_is_a_success():
    states = random_states(2, 2, 1, rank=3)
    helstrom = 0.5 + np.abs(np.linalg.eigvalsh(states[0] - states[1])).sum() / 4
    fit = dqnn.train(states, np.eye(2), (2, 1), validation=(states, np.eye(2)), seed=1)
    assert [fit.cost, fit.ceiling] == pytest.approx([helstrom] * 2, abs=1e-5)
    assert fit.converged
    assert fit.identity_baseline is None
    assert not any(words in said(fit) for words in ("NOT conv", "hidden layer", "no evidence"))
    untrained = replace(fit, network=dqnn.Network.random((2, 1), seed=1))
    assert untrained.ceiling == pytest.approx(helstrom, abs=1e-5)
    assert not untrained.converged


@pytest.mark.parametrize(
    ("widths", "advice"), [((1, 1), "Try a hidden layer"), ((1, 1, 1), "Try a wider hidden layer")]
)
def test_a_maximum_that_a_larger_network_tops_is_no_success(widths, advice):
    data = qnfl.random_training_set(random_quantum_channel(2, seed=0), 8, seed=1)
    fit = dqnn.train(data, widths=widths, seed=1)
    assert (fit.stop_reason, fit.converged, fit.ceiling) == ("minimum", False, 1)
    assert advice in said(fit)
    assert dqnn.train(data, widths=(1, 2, 1), seed=1).converged


def test_outputs_that_no_channel_gives_end_at_the_ceiling():
    inputs = random_states(12, 1, 1)
    outputs = [0.9 * np.outer(state.conj(), state) + 0.05 * np.eye(2) for state in inputs]
    fit = dqnn.train(inputs, outputs, seed=1)  # a transposition
    assert fit.converged
    assert fit.cost <= fit.ceiling < min(0.99, fit.cost + 1e-3)


def test_doing_nothing_is_a_baseline():
    inputs, fresh = random_states(8, 1, 1), random_states(20, 1, 2)
    fit = dqnn.train(inputs, inputs, validation=(fresh, fresh), seed=1)
    assert [fit.identity_baseline, fit.validation_identity_baseline] == pytest.approx([1, 1])
    assert fit.beats_baseline is False
    assert "no better than doing nothing" in said(fit)


@pytest.mark.parametrize("data", [*PROBLEMS.values(), problem(rank=2, samples=3)])
def test_no_other_constant_beats_the_baseline(data):
    pairs = as_pairs(data, None)
    best = pairs.best_constant()
    assert DensityMatrix(best).is_valid()
    others = [0.99 * best + 0.01 * other for other in random_states(30, 2, 1, rank=1)]
    costs = [pairs.costs(constant_channel(state)).mean() for state in (best, *others)]
    assert np.argmax(costs) == 0


def test_the_target_only_judges():
    channel = Kraus(random_quantum_channel(2, seed=1))
    data = qnfl.random_training_set(channel, 6, seed=1)
    blind, told = (dqnn.train(*data.states(), seed=1, target=each) for each in (None, channel))
    assert np.array_equal(blind.network.angles, told.network.angles)
    assert (blind.distance, blind.risk) == (None, None)
    assert "from the target's Choi matrix" in said(told)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"outputs": (2, 2)}, "by name, as widths="), ({"uncertainty": True}, "with pure outputs")],
)
def test_bad_options(options, cause):
    with pytest.raises(qnfl.InputError, match=cause):
        dqnn.train(PROBLEMS["a channel"], **options)


@pytest.mark.parametrize(("steps", "is_close"), [(15, False), (400, True)])
def test_a_run_that_takes_all_its_steps_is_judged_by_its_distance(steps, is_close):
    data = qnfl.random_training_set(
        random_quantum_channel(2, seed=3), 1, 2, amplitudes="equal", seed=1
    )
    fit = dqnn.train(data, widths="1-2-1", seed=1, max_iterations=steps)
    cut = replace(fit, stop_reason=type(fit.stop_reason).MAX_ITERATIONS)
    assert cut.converged == (fit.distance < 1e-3) == is_close
    assert ("The steps ran out" in " ".join(repr(cut).split())) != is_close
