"""Trainings past 12 qubits, judged by state vectors, which still fit at 13."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector, random_statevector
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ConsolidateBlocks
from scipy.sparse.linalg import expm_multiply

import qnfl_qiskit as qnfl
from circuits.wide.write_chains import chain_circuits
from qnfl_qiskit import InputError
from qnfl_qiskit.data.chain.line_circuit import LineCircuit
from qnfl_qiskit.plots.runs import plot_loss
from qnfl_qiskit.plots.studies import measure_of
from tests.chains import evolution, hamiltonian, infidelity, product_pairs, random_wall, vector_of
from tests.cli.invoke import invoke, invoke_json

N, TIME = 13, 1.0
H = hamiltonian(N)
TARGET, COARSE = evolution(H, TIME), evolution(H, TIME, steps=2)
PAIRS = product_pairs(TARGET, 16)
DATA, HELD_OUT = PAIRS[:12], PAIRS[12:]

train = partial(qnfl.train, initial_circuit=COARSE, validation=HELD_OUT, seed=1)


@cache
def trained():
    return train(DATA)


def true_loss(circuit, states):
    wanted = expm_multiply(-1j * TIME * H.to_matrix(sparse=True), np.transpose(states)).T
    blocks = PassManager([ConsolidateBlocks(force_consolidate=True)]).run(circuit)  # for speed
    made = [Statevector(state).evolve(blocks).data for state in states]
    return np.mean(list(map(infidelity, made, wanted)))


def test_it_beats_its_start_and_reports_the_losses_of_its_circuit():
    result = trained()
    truth = true_loss(result.circuit, list(map(vector_of, HELD_OUT.inputs)))
    assert result.validation_loss == pytest.approx(truth, rel=1e-2)
    assert result.loss == qnfl.FidelityLoss(DATA, result.ansatz)(result.parameters)
    assert result.validation_loss < result.history[0] / 30
    assert result.validation_loss == pytest.approx(min(dict(result.validation_history).values()))
    assert (result.stop_reason, result.converged, result.remarks) == ("held_out", False, [])
    assert (result.layers, result.topology, result.cnots) == (4, "brick", 3 * 24)


def test_the_estimated_risk_covers_the_risk_on_haar_random_states():
    result = trained()
    risk = true_loss(result.circuit, [random_statevector(2**N, seed).data for seed in (0, 1)])
    assert abs(result.estimated_risk - risk) < 2 * result.estimated_risk_stderr < risk


def test_the_text_leads_with_the_held_out_loss_and_no_figure_of_theory_is_given():
    result = trained()
    assert f"held-out loss is {result.validation_loss:.2e}" in repr(result).splitlines()[0]
    assert "does not apply" in repr(result)
    assert (result.risk, result.bound, result.bound_applies) == (None, None, False)
    assert "only held-out pairs" in repr(qnfl.analyze(DATA))
    held_out = plot_loss(result).get_lines()[1]
    assert list(zip(*held_out.get_data(), strict=True)) == result.validation_history


def test_its_advice_names_what_lowers_the_loss():
    result, few, deeper = trained(), train(DATA[:1]), train(DATA, layers=6, max_iterations=60)
    assert "Train on more" in few.advice[-1]
    assert few.validation_loss > 5 * result.validation_loss
    assert "more layers" in result.advice[-1]
    assert deeper.validation_loss < result.validation_loss / 2


def test_held_out_pairs_stop_a_run_that_overfits_at_its_best_step():
    stopped, blind = train(DATA[:1]), train(DATA[:1], validation=None, max_iterations=300)
    assert (stopped.stop_reason, stopped.converged) == ("held_out", False)
    assert blind.loss < stopped.loss
    assert qnfl.FidelityLoss(HELD_OUT, blind.ansatz)(blind.parameters) > stopped.validation_loss
    assert "risk is unknown" in blind.advice[0]


def test_pairs_that_training_saw_or_that_are_not_random_tell_no_risk():
    start = partial(train, DATA, max_iterations=0)
    assert start(validation=DATA[:2]).validation_loss is None
    mixed = start(validation=PAIRS[10:])
    assert mixed.validation_loss == start().validation_loss
    assert "leaves out 2 pairs" in mixed.advice[0]
    bits = np.eye(2)[np.random.default_rng(0).integers(2, size=(3, N))]
    basis = start(validation=qnfl.TrainingSet.from_target(TARGET, bits))
    assert (basis.validation_loss > 0, basis.estimated_risk) == (True, None)


def test_it_learns_from_near_the_identity_at_50_qubits_and_needs_no_swap_on_a_device(fez):
    pairs = product_pairs(evolution(hamiltonian(50), 0.3).decompose(), 11)
    result = qnfl.train(pairs[:8], layers=3, validation=pairs[8:], tol=1e-3, seed=1)
    assert result.history[0] > 0.99
    assert result.converged
    assert max(result.loss, result.validation_loss) <= 1e-3
    on_device = transpile(result.circuit, fez, optimization_level=1, seed_transpiler=1)
    assert on_device.count_ops()["cz"] <= result.cnots
    assert on_device.layout.routing_permutation() == list(range(fez.num_qubits))


def test_an_ansatz_with_shared_angles_finds_them_from_one_sample():
    ansatz, angles = QuantumCircuit(20), ParameterVector("a", 4)
    for coupling, field in (angles[:2], angles[2:]):
        for qubit in [*range(0, 19, 2), *range(1, 19, 2)]:
            ansatz.rzz(coupling, qubit, qubit + 1)
        ansatz.rx(2 * field, range(20))
    pairs = product_pairs(ansatz.assign_parameters([0.5, 0.2, 0.3, 0.4]), 3)
    result = qnfl.train(pairs[0], ansatz, validation=pairs[1:], restarts=3, seed=1)
    assert result.converged
    np.testing.assert_allclose(result.parameters, [0.5, 0.2, 0.3, 0.4], atol=5e-3)


def test_restarts_keep_the_best_start():
    one, three = (qnfl.train(DATA[:2], layers=1, restarts=r, seed=1) for r in (None, 2))
    assert (one.starts, three.starts, three.history[: len(one.history)]) == (1, 3, one.history)
    assert three.loss <= one.loss + 1e-3


def test_the_seed_fixes_the_run_and_the_target_plays_no_part():
    blind = qnfl.TrainingSet(DATA.inputs, DATA.outputs, N).with_target(QuantumCircuit(N))
    first, same, other = (
        qnfl.train(data, layers=2, max_iterations=3, seed=seed).parameters
        for data, seed in [(DATA, 1), (blind, 1), (DATA, 2)]
    )
    np.testing.assert_array_equal(first, same)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_folder_goes_on_after_an_interruption_or_a_crash(error, tmp_path, monkeypatch):
    monkeypatch.setattr("qnfl_qiskit.storage.checkpoints.Checkpoints.is_due", True)

    def fail(step):
        if step.step == 7:
            raise error

    with pytest.raises(MemoryError) if error is MemoryError else np.errstate():
        train(DATA, out=tmp_path, callback=fail)
    result = train(DATA, out=tmp_path, max_iterations=12)
    assert result.history[:7] == trained().history[:7]
    assert [step for step, _ in result.validation_history] == [0, 5, 7, 12]
    loaded = qnfl.load_result(tmp_path)
    assert loaded.as_record() == result.as_record()
    assert qnfl.evaluate(loaded, "exact").loss == result.loss
    with pytest.raises(InputError, match="validation is"):
        train(DATA, out=tmp_path, validation=HELD_OUT[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": 14}, "14 layers.*limit is 13"),
        ({"layers": 10**9}, "limit is 13"),
        ({"topology": "line", "layers": 7}, "14 layers.*limit is 13"),
        (
            {"initial_circuit": evolution(H, 1, steps=12)},
            "needs 14 brick layers, and the limit is 13",
        ),
        ({"topology": "ring"}, "not on a line"),
        ({"ansatz": efficient_su2(N, entanglement="full")}, "not on a line.*qubits 0 and 2"),
        ({"optimizer": "adam"}, "the optimizer is lbfgs"),
        ({"backend": "aer_statevector"}, "'exact' only"),
        ({"backend": "fake_fez"}, "'exact' only"),
        ({"validation": product_pairs(random_wall(14, 1), 1)}, "14 system qubits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_trained_is_refused_with_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        qnfl.train(DATA, **options)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda result: result.unitary, "too wide for a matrix"),
        (lambda result: qnfl.evaluate(result, "aer_shots"), "'exact' only"),
        (lambda result: qnfl.FidelityLoss(result.data, backend="aer_shots"), "'exact' only"),
        (qnfl.shorten, "at most 6 qubits"),
    ],
)
def test_what_needs_state_vectors_is_refused(use, message):
    with pytest.raises(InputError, match=message):
        use(trained())


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("target.qpy", "wb") as file:
        qpy.dump(TARGET, file)
    (tmp_path / "coarse.qasm").write_text(qasm3.dumps(COARSE.decompose()))
    DATA[:3].save("pairs.npz")


@pytest.mark.usefixtures("files")
def test_the_command_holds_out_pairs_of_its_own_and_checks_on_aer():
    command = "train --target target.qpy --structure product --samples 12 --seed 1 --out run"
    run = invoke_json(*command.split(), "--initial-circuit", "coarse.qasm", "--max-iterations", 5)
    result = qnfl.load_result("run")
    assert result.history == pytest.approx(trained().history[:6])
    assert run["loss"] < run["validation_loss"] < 3 * run["loss"]
    first = qnfl.FidelityLoss(DATA[0], result.ansatz)(result.parameters)
    assert run["aer_check"]["loss"] == pytest.approx(first, rel=1e-3)
    assert run["aer_check"]["difference"] < 1e-9
    assert invoke_json("plot", "run")["figures"] == ["run/loss.png", "run/loss.pdf"]
    status, _, error = invoke(*command.split(), "--layers", 14)
    assert (status, "limit is 13" in error) == (2, True)


@pytest.mark.usefixtures("files", "inline")
def test_a_study_reports_and_replays_the_held_out_loss():
    shared = {"initial_circuit": "coarse.qasm", "max_iterations": 10, "seed": 1}
    grids = [
        {"target": "target.qpy", "structure": "product", "samples": [1, 4]},
        {"data": "pairs.npz", "samples": 2},  # the third pair is held out
    ]
    study = qnfl.sweep({**shared, "grids": grids}, "study", workers=1)
    losses = {row["samples"]: row["validation_loss"] for row in study.summary}
    assert losses[1] > losses[2] > losses[4]
    assert f"{losses[4]:.2e}" in repr(study)
    assert measure_of(study.summary, None) == "validation_loss"
    for trial in study.trials():
        assert study.replay(trial).validation_loss == trial["validation_loss"]


def test_the_shipped_chains_are_what_their_script_writes():
    for name, circuit in chain_circuits().items():
        stored = qnfl.read_target(Path(__file__).parents[2] / "circuits" / "wide" / name)
        assert LineCircuit(stored, name).fingerprint == LineCircuit(circuit, name).fingerprint
