import numpy as np
import pytest
from qiskit.circuit.random import random_circuit
from qiskit.synthesis import synth_qft_full

import qnfl_qiskit as qnfl
from tests.cli.invoke import invoke_json
from tests.oracle import qiskit_loss
from tests.problems import problem


def partly_trained(target, seed, steps=4, **options):
    data = qnfl.random_training_set(target, 1, 4, amplitudes="equal", seed=seed)
    return qnfl.train(data, for_device=True, max_iterations=steps, seed=seed, **options)


@pytest.mark.parametrize("backend", ["aer_shots", "fake_fez"])
def test_the_measured_risk_is_the_true_one_within_its_bar(backend):
    distances = []
    for seed in range(6):
        target = random_circuit(2, 6, seed=seed) if seed % 2 else qnfl.random_target(2, seed)
        run = partly_trained(target, seed, steps=1 + 2 * seed)
        measured = qnfl.evaluate(run, backend, risk=True, shots=2048, seed=seed)
        assert (measured.jobs, measured.risk_stderr < 0.06) == (1, True)
        assert (measured.noise_floor > 0.02) == (backend == "fake_fez")
        distances.append((measured.risk - run.risk) / measured.risk_stderr)
    assert np.abs(distances).max() < 3.5
    assert np.std(distances) > 0.25


def test_swaps_that_only_the_joined_circuit_needs_do_not_count_as_risk():
    data = qnfl.random_training_set(synth_qft_full(3), 1, 8, amplitudes="equal", seed=1)
    run = qnfl.train(data, for_device=True, seed=1)
    measured = qnfl.evaluate(run, "fake_fez", risk=True, shots=100_000, seed=1)
    assert abs(measured.risk - run.risk) < 0.03 * measured.noise_floor


def test_held_out_pairs_are_measured_and_tell_the_risk(tmp_path):
    target = qnfl.random_target(2, 1)
    run = partly_trained(target, 1, out=tmp_path / "run")
    held = qnfl.random_training_set(target, 12, seed=5)
    held.save(file := tmp_path / "held.npz")
    on_training = qnfl.evaluate(run, "aer_shots", seed=1)
    measured = qnfl.evaluate(run, "aer_shots", data=held, seed=1)
    assert measured.folder != on_training.folder
    assert measured.exact_loss == pytest.approx(qiskit_loss(held, run.circuit))
    assert measured.loss == pytest.approx(measured.exact_loss, abs=4 * measured.stderr)
    told = invoke_json(
        "evaluate", run.folder, "--backend", "fake_fez", "--data", file, "--risk", "--seed", 1
    )
    assert told["risk"] == pytest.approx(run.risk, abs=2.5 * told["risk_stderr"])
    assert told["risk"] < told["loss"]
    assert qnfl.evaluate(run, "aer_shots", data=held[:1], risk=True).risk is None


def test_without_shots_the_risk_is_computed_and_without_a_target_it_is_refused():
    run = partly_trained(qnfl.random_target(2, 1), 1)
    assert qnfl.evaluate(run, "exact", risk=True).risk == run.risk
    pairs = qnfl.TrainingSet(run.data.inputs, run.data.outputs, 2)
    with pytest.raises(ValueError, match="Give held-out pairs"):
        qnfl.evaluate(qnfl.train(pairs), "aer_shots", risk=True)
    with pytest.raises(ValueError, match="1 system qubits, and the run has 2"):
        qnfl.evaluate(run, "aer_shots", data=problem(1, 1))
