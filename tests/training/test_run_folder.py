import json
from functools import partial

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit.library import Isometry, efficient_su2
from qiskit.quantum_info import Operator

import qnfl_qiskit as qnfl
from qnfl_qiskit.storage.folders import claim_run, paid_folder
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.training.setup import CircuitSetup
from tests.problems import full_data


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("ansatz", [None, efficient_su2(2, reps=7)])
def test_saved_run_opens_whole(tmp_path, ansatz):
    result = qnfl.train(full_data(), ansatz, out=tmp_path)
    loaded = qnfl.load_result(tmp_path)
    assert loaded.as_dict() == result.as_dict() | {"condition_number": pytest.approx(1)}
    assert loaded.history == result.history
    assert loaded.circuit == result.circuit
    np.testing.assert_allclose(loaded.data.input_matrices, result.data.input_matrices, atol=1e-15)
    np.testing.assert_array_equal(np.load(tmp_path / "unitary.npy"), result.unitary)
    assert Operator(qasm3.load(tmp_path / "circuit.qasm")).equiv(result.unitary)
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 2


def test_target_circuit_is_kept(tmp_path):
    target = QuantumCircuit(2)
    target.ry(0.3, 0)
    target.cx(0, 1)
    qnfl.train(qnfl.random_training_set(target, 2, seed=1), out=tmp_path)
    assert Operator(qnfl.load_result(tmp_path).data.target_circuit) == Operator(target)


def test_states_and_targets_that_qpy_cannot_read_back_are_kept_as_numbers(tmp_path):
    awkward, plain = QuantumCircuit(2), QuantumCircuit(2)
    awkward.append(Isometry(qnfl.random_target(2, 1), 0, 0), [0, 1])
    plain.ry(0.3, 1)
    result = qnfl.train(qnfl.TrainingSet.from_target(awkward, [awkward, plain]), out=tmp_path / "a")
    loaded = qnfl.load_result(tmp_path / "a")
    assert loaded.data.input_circuits == (None, plain)
    assert loaded.data.inputs == result.data.inputs
    assert loaded.risk == pytest.approx(result.risk)

    study = qnfl.sweep({"target": awkward, "seed": 1}, tmp_path / "b", workers=1)
    (trial,) = study.trials()
    assert study.replay(trial).risk == pytest.approx(trial["risk"])


def test_same_call_loads_a_finished_run_with_its_seed(tmp_path):
    first = qnfl.train(full_data(), out=tmp_path)
    before = contents(tmp_path)
    again = qnfl.train(full_data(), out=tmp_path, callback=lambda _: pytest.fail("trained again"))
    assert (again.seed, again.loss) == (first.seed, first.loss)
    assert contents(tmp_path) == before


def test_run_that_was_cut_short_goes_on(tmp_path):
    short = qnfl.train(full_data(), seed=1, max_iterations=3, out=tmp_path)
    rest = qnfl.train(full_data(), seed=1, out=tmp_path)
    assert not short.converged
    assert rest.converged
    assert rest.history[:4] == pytest.approx(short.history)
    assert qnfl.load_result(tmp_path).converged


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed is 1 there and 2 here"),
        ({"data": full_data(seed=2)}, "data is"),
        ({"layers": 9}, "layers is"),
        ({"optimizer": "lbfgs"}, "optimizer is"),
    ],
)
def test_different_work_is_never_overwritten(tmp_path, change, named):
    options = {"data": full_data(), "seed": 1, "out": tmp_path}
    qnfl.train(**options)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=named):
        qnfl.train(**options | change)
    assert contents(tmp_path) == before


def test_optimizer_objects_with_other_settings_are_different_work(tmp_path):
    from qiskit_machine_learning.optimizers import ADAM

    qnfl.train(full_data(), optimizer=ADAM(maxiter=3, lr=0.1), seed=1, out=tmp_path)
    with pytest.raises(ValueError, match="different work"):
        qnfl.train(full_data(), optimizer=ADAM(maxiter=3, lr=0.2), seed=1, out=tmp_path)


@pytest.mark.parametrize("name", ["parameters.npy", "ansatz.qpy", "data.npz", "run.json"])
def test_damaged_file_is_named(tmp_path, name):
    qnfl.train(full_data(), out=tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:60])
    with pytest.raises(ValueError, match=name):
        qnfl.load_result(tmp_path)


def test_seed_that_a_run_drew_names_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setup = CircuitSetup(full_data(1), {})
    folder = partial(paid_folder, setup.kind, setup.identity)
    drawn = qnfl.train(setup.problem.data, out=folder(None)).seed
    assert folder(drawn) == folder(None)
    assert folder(drawn + 1) != folder(None)


def test_ctrl_c_before_any_job_leaves_the_folder_free(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        claim_run(tmp_path, "training", Identity({"budget": 1}), 1),
    ):
        raise KeyboardInterrupt
    assert qnfl.train(full_data(1), out=tmp_path).converged
