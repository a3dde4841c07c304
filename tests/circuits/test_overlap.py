import numpy as np
import pytest
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector, partial_trace

from qnfl_qiskit.circuits.overlap import OVERLAPS, estimate_loss, overlap_circuit, shot_fidelities
from qnfl_qiskit.compiling.native import compile_circuits
from tests.circuits.truth import outcome_probabilities


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize("seed", range(3))
def test_some_qubits_of_a_circuit_are_compared_in_the_given_order(overlap, seed, small_device):
    circuit, expected = random_circuit(4, 3, seed=seed), random_circuit(2, 4, seed=seed + 50)
    reduced = partial_trace(Statevector(circuit), [0, 2]).reverse_qargs().data
    state = Statevector(expected).data
    test = overlap_circuit(circuit, [3, 1], expected, overlap)
    for version in (test, *compile_circuits([test], small_device)):
        probabilities = outcome_probabilities(version)
        mean = probabilities @ shot_fidelities(np.arange(len(probabilities)), overlap, 2)
        assert mean == pytest.approx(np.vdot(state, reduced @ state).real, abs=1e-9)


def test_bad_requests_are_refused():
    circuit = random_circuit(2, 2, seed=1)
    with pytest.raises(ValueError, match="2 qubits, and 1 are compared"):
        overlap_circuit(circuit, [0], circuit)
    with pytest.raises(ValueError, match="Did you mean 'ancilla-swap'"):
        overlap_circuit(circuit, [0, 1], circuit, "ancila-swap")


def draw_estimates(fidelities, shots, overlap, repeats=2000):
    rng = np.random.default_rng(1)
    failed = 0.0 if overlap == "compute-uncompute" else -1.0
    passing = (np.array(fidelities)[:, None] - failed) / (1 - failed)
    draws = np.where(rng.random((repeats, len(fidelities), shots)) < passing, 1.0, failed)
    estimates = [estimate_loss(draw, overlap) for draw in draws]
    errors = np.array([each.value for each in estimates]) - (1 - np.mean(fidelities))
    return errors, np.array([each.stderr for each in estimates])


@pytest.mark.parametrize("overlap", ["destructive-swap", "compute-uncompute"])
@pytest.mark.parametrize("fidelities", [[0.55], [0.1, 0.5, 0.95], [0.8] * 10])
def test_error_bars_cover_as_often_as_they_should(fidelities, overlap):
    errors, bars = draw_estimates(fidelities, 400, overlap)
    assert np.mean(abs(errors) <= bars) == pytest.approx(0.683, abs=0.04)
    assert np.mean(abs(errors) <= 2 * bars) == pytest.approx(0.954, abs=0.02)


@pytest.mark.parametrize("overlap", ["destructive-swap", "compute-uncompute"])
def test_bars_still_cover_when_hardly_a_shot_fails(overlap):
    errors, bars = draw_estimates([0.995], 200, overlap)
    assert np.mean(abs(errors) <= 2 * bars) > 0.95


def test_estimates_are_not_clipped():
    errors, _ = draw_estimates([0.0], 100, "ancilla-swap")
    assert abs(errors.mean()) < 0.008
