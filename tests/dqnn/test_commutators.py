import numpy as np
import pytest
from qiskit.quantum_info import Pauli, SparsePauliOp, random_hermitian

from qnfl_qiskit import InputError, dqnn
from tests.dqnn.reference import (
    on_all_qubits,
    perceptron_qubits,
    random_states,
    with_fresh_qubits,
)


def deviation(observable, rho):
    variance = np.trace(rho @ observable @ observable) - np.trace(rho @ observable) ** 2
    return np.sqrt(abs(variance))


@pytest.mark.parametrize("rank", [None, 2])
def test_each_figure_against_full_matrices(rank):
    widths, total = (1, 2, 1), 4
    network = dqnn.Network.random(widths, seed=1)
    (state,), (wanted,) = random_states(1, 1, 2, rank), random_states(1, 1, 3)
    found = dqnn.uncertainty(network, [state], [wanted])
    cost = network.cost([state], [wanted])
    places = list(perceptron_qubits(widths))
    gates = [on_all_qubits(*pair, total) for pair in zip(network.unitaries, places, strict=True)]
    r = with_fresh_qubits(state, total).data
    for p, (x, y) in enumerate([(2, 1), (0, 3), (2, 5)]):
        g = on_all_qubits(dqnn.composite_generators(network.parameters[p])[x, y], places[p], total)
        rest = np.linalg.multi_dot([np.eye(16), *gates[p:][::-1]])
        probes = [rest.conj().T @ np.kron(wanted, k) for k in np.eye(8)]
        probes = [np.outer(probe, probe.conj()) for probe in probes]
        commutator = 1j * (g @ r - r @ g)
        terms = np.array([np.trace(probe @ commutator).real for probe in probes])
        expected = {
            "derivatives": terms.sum(),
            "derivative_ceilings": 2 * deviation(g, r) * np.sqrt(cost * (1 - cost)),
            "commutator_norms": np.linalg.norm(commutator) / np.sqrt(2),
            "robertson_products": np.mean([deviation(g, s) * deviation(r, s) for s in probes]),
            "robertson_bounds": np.abs(terms).mean() / 2,
        }
        assert {name: getattr(found, name)[p][x, y] for name in expected} == pytest.approx(expected)
        if rank is None:
            assert found.commutator_norms[p][x, y] == pytest.approx(np.linalg.norm(commutator, 2))
        r = gates[p] @ r @ gates[p].conj().T


@pytest.mark.parametrize(("widths", "rank"), [((2, 2, 2), None), ((2, 3, 1), 3), ((3, 2), None)])
def test_commutators_are_the_derivatives_and_the_relations_hold(widths, rank):
    network = dqnn.Network.random(widths, seed=4)
    pairs = random_states(3, widths[0], 5, rank), random_states(3, widths[-1], 6)
    found = dqnn.uncertainty(network, *pairs)
    for p, gradient in enumerate(network.gradient(*pairs)):
        assert found.derivatives[p] == pytest.approx(gradient, abs=1e-13)
        assert (found.robertson_products[p] >= found.robertson_bounds[p] - 1e-12).all()
        assert (found.derivative_ceilings[p] >= np.abs(gradient) - 1e-12).all()


def test_derivatives_vanish_at_convergence_and_commutators_do_not():
    training, _ = dqnn.unitary_example(seed=1)
    fit = dqnn.train(*training, seed=1, tol=1e-13, uncertainty=True)
    first, last = fit.uncertainty[0], fit.uncertainty[-1]
    assert (first["step"], last["step"]) == (0, fit.steps)
    assert first["largest_derivative"] > 1e-2
    assert last["largest_derivative"] < last["largest_ceiling"] < 1e-6
    assert last["commutator_norm"] > 0.2
    assert last["robertson_product"] > last["robertson_bound"] > 1e-3
    assert "240 angles" in repr(dqnn.uncertainty(fit.network, *training))


def test_large_networks_are_refused_before_training():
    with pytest.raises(InputError, match="10 qubits in all"):
        dqnn.train(*dqnn.unitary_example(seed=1)[0], [2] * 6, uncertainty=True)


def test_entropic_relation_is_tight_for_unbiased_bases():
    assert dqnn.entropic_relation(Pauli("X"), SparsePauliOp("Z"), [1, 0]) == pytest.approx((1, 1))
    assert dqnn.entropic_relation(Pauli("Y"), Pauli("Z"), np.eye(2) / 2) == pytest.approx((2, 1))
    fourier = np.fft.fft(np.eye(4)) / 2
    levels = np.diag([0, 1, 2, 3])
    turned = fourier @ levels @ fourier.conj().T
    assert dqnn.entropic_relation(turned, levels, fourier[:, 1]) == pytest.approx((1, 1))


def test_entropic_relation_holds():
    for seed, state in enumerate(random_states(20, 2, 1)):
        observables = random_hermitian(4, seed=seed), random_hermitian(4, seed=100 + seed)
        relation = dqnn.entropic_relation(*observables, state)
        assert relation.entropies >= relation.bound > 0


@pytest.mark.parametrize(
    ("observable", "cause"),
    [(Pauli("ZZ"), "repeated"), (np.triu(np.ones((4, 4))), "Hermitian"), (Pauli("Z"), "4 x 4")],
)
def test_entropic_relation_refuses(observable, cause):
    with pytest.raises(InputError, match=cause):
        dqnn.entropic_relation(np.diag([1, 2, 3, 4]), observable, [1, 0, 0, 0])
