"""A folder answers only for the work that it holds."""

import json

import pytest
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_machine_learning.optimizers import (
    SPSA,
    Optimizer,
    OptimizerResult,
    SciPyOptimizer,
)

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from tests.problems import full_data


def with_poor_cnots():
    device = FakeManilaV2()
    for properties in device.target["cx"].values():
        properties.error = 0.2
    return device


def with_short_lives():
    device = GenericBackendV2(4, seed=1)
    properties = device.target.qubit_properties
    for qubit in properties:
        qubit.t1 = qubit.t2 = 2e-6
    device.target.qubit_properties = properties
    return device


@pytest.mark.parametrize(
    ("usual", "edited"),
    [(FakeManilaV2, with_poor_cnots), (lambda: GenericBackendV2(4, seed=1), with_short_lives)],
)
def test_an_edited_device_is_measured_anew(usual, edited, tmp_path):
    data = qnfl.random_training_set(qnfl.random_target(2, 1), samples=1, seed=1)
    run = qnfl.train(data, for_device=True, seed=1, out=tmp_path)
    first, second = (qnfl.evaluate(run, device(), shots=500, seed=1) for device in (usual, edited))
    assert second.loss > first.loss + 0.15
    again = [qnfl.evaluate(run, device(), shots=500, seed=1) for device in (usual, edited)]
    assert [each.folder for each in again] == [first.folder, second.folder]


def test_a_folder_takes_the_target_that_it_was_last_given(tmp_path):
    data, wrong = full_data(), QuantumCircuit(2)
    wrong.cx(0, 1)
    assert qnfl.train(data.with_target(wrong), out=tmp_path).risk > 0.3
    with pytest.warns(qnfl.Notice, match="held another target"):
        right = qnfl.train(data, out=tmp_path, callback=pytest.fail)
    without = qnfl.train(qnfl.TrainingSet(data.inputs, data.outputs, 2), out=tmp_path)
    recorded = json.loads((tmp_path / "run.json").read_text())["results"]["risk"]
    assert right.risk == recorded == qnfl.load_result(tmp_path).risk == without.risk < 1e-5


def test_a_target_circuit_that_would_run_on_a_device_model_is_other_work(tmp_path):
    circuit = QuantumCircuit(1)
    circuit.ry(0.7, 0)
    data = qnfl.random_training_set(circuit, samples=1, rank=2, seed=1)
    qnfl.train(data, backend="fake_manila", out=tmp_path)
    with pytest.raises(ValueError, match="different work: preparations"):
        qnfl.train(data.with_target(Operator(circuit)), backend="fake_manila", out=tmp_path)


@pytest.mark.parametrize(
    ("keys", "data_seed", "told"),
    [
        ("max_copies: 3", 1, "backend.max_copies is 2 there and 3 here"),
        ("max_copies: 2", 2, "data is not the same"),
    ],
)
def test_a_refusal_names_only_what_has_changed(keys, data_seed, told, tmp_path):
    def train(keys, data_seed):
        file = tmp_path / "backends.yaml"
        file.write_text(f"own: {{type: fake, device: fake_manila, {keys}}}")
        data = qnfl.random_training_set(qnfl.random_target(1, 1), 1, 2, seed=data_seed)
        qnfl.train(data, backend="own", backends=file, budget=600, out=tmp_path / "run")

    train("max_copies: 2", 1)
    with pytest.raises(ValueError, match=rf"different work: {told}\. Nothing was changed"):
        train(keys, data_seed)


class Shrinking(Optimizer):
    """A user's own, without `settings`."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def get_support_level(self):
        return {"gradient": 1, "bounds": 1, "initial_point": 1}

    def minimize(self, fun, x0, jac=None, bounds=None):
        result = OptimizerResult()
        result.x = self.factor * x0
        return result


def spsa(rate):
    return SPSA(2, learning_rate=lambda: iter([rate] * 9), perturbation=lambda: iter([0.1] * 9))


@pytest.mark.parametrize(
    "optimizer",
    [lambda n: SciPyOptimizer("BFGS", options={"maxiter": n}), Shrinking, spsa],
    ids=["nested", "no settings", "function"],
)
def test_all_of_an_optimizers_settings_count(optimizer, tmp_path):
    first = qnfl.train(full_data(1), optimizer=optimizer(1), out=tmp_path)
    again = qnfl.train(full_data(1), optimizer=optimizer(1), out=tmp_path, callback=pytest.fail)
    assert again.history == first.history
    with pytest.raises(ValueError, match="different work: optimizer"):
        qnfl.train(full_data(1), optimizer=optimizer(2), out=tmp_path)


@pytest.mark.parametrize("order", [1, -1])
def test_a_default_that_is_spelled_out_is_the_same_study(order, tmp_path, inline):
    study = {"qubits": 1, "optimizer": ["conditioned", "adam"], "repetitions": 2}
    limits = [{"optimizer": "conditioned", "max_iterations": 5000}]
    limits.append({"optimizer": "adam", "max_iterations": 1000, "tol": 1e-6})
    versions = [study, {**study, "grids": limits}][::order]
    assert [qnfl.sweep(each, tmp_path).ran for each in versions] == [4, 0]
    assert qnfl.sweep({**study, "max_iterations": 1000}, tmp_path).ran == 2


def test_a_finished_run_is_checked_on_aer_when_that_is_asked_for_later(tmp_path):
    assert qnfl.train(full_data(), out=tmp_path).aer_check is None
    checked = qnfl.train(full_data(), out=tmp_path, check_on_aer=True)
    assert checked.aer_check["loss"] == pytest.approx(checked.loss, abs=1e-9)
    assert qnfl.load_result(tmp_path).aer_check == checked.aer_check


def test_a_network_is_loaded_from_its_folders_name(tmp_path):
    fit = dqnn.train(*dqnn.unitary_example(3, qubits=1, seed=1)[0], out=tmp_path / "net")
    assert dqnn.load_fit(str(tmp_path / "net")).as_dict() == fit.as_dict()
    with pytest.raises(ValueError, match="not a dissipative network"):
        dqnn.load_fit(qnfl.train(full_data(1), out=tmp_path / "run").folder)
