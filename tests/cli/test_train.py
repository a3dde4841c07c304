import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qpy
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Operator

import qnfl_qiskit as qnfl
from qnfl_qiskit.cli.main import app
from tests.cli.invoke import invoke, invoke_json


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_train_reports_saves_and_finds_its_own_folder():
    command = ["train", "--qubits", 3, "--rank", 2, "--samples", 2, "--out", "run"]
    first = invoke_json(*command)
    assert first["converged"]
    assert first["aer_check"]["loss"] == pytest.approx(first["loss"], abs=1e-10)
    assert first["expected_risk"] == pytest.approx(1 - (16 + 1 + 8) / 72)
    assert first["risk"] == qnfl.risk(np.load("run/target.npy"), np.load("run/unitary.npy"))
    assert invoke_json(*command) == first
    status, _, error = invoke(*command, "--layers", 3)
    assert (status, "different work" in error) == (2, True)


def test_own_target_ansatz_and_start():
    target = QuantumCircuit(2)
    target.ry(0.4, 1)
    target.cx(1, 0)
    qasm2.dump(target, "target.qasm")
    with open("ansatz.qpy", "wb") as file:
        qpy.dump(efficient_su2(2, reps=8), file)
    options = "--target target.qasm --ansatz ansatz.qpy --rank 2 --samples 2 --seed 1"
    command = ["train", *options.split()]
    invoke_json(*command, "--amplitudes", "0.8,0.6", "--out", "run")
    assert qnfl.risk(Operator(target), np.load("run/unitary.npy")) < 1e-5
    warm = invoke_json(*command, "--initial-point", "run/parameters.npy")
    assert warm["evaluations"] <= 3


def test_data_without_a_target_have_no_risk():
    qnfl.random_training_set(qnfl.random_target(2, 1), 2, 2, seed=1).save("data.npz")
    result = invoke_json("train", "--data", "data.npz")
    assert (result["risk"], result["converged"]) == (None, True)


def test_unconverged_run_gives_a_remedy_and_exits_with_zero():
    status, output, _ = invoke("train", "--qubits", 3, "--rank", 8, "--layers", 2, "--seed", 1)
    assert status == 0
    assert "NOT converged" in output
    assert "more layers" in " ".join(output.split())


def test_analyze_sees_the_data_that_train_gets():
    data = ["--qubits", 3, "--rank", 2, "--samples", 4, "--structure", "Orthogonal", "--seed", 5]
    report, result = invoke_json("analyze", *data), invoke_json("train", *data)
    assert report["condition_number"] == result["condition_number"]
    assert report["bound"] == pytest.approx(1 - (16 + 8 + 1) / 72)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--qubits, --target FILE or --data FILE"),
        ("--qubits 13", "at most 12"),
        ("--qubits two", "--qubits"),
        ("--qubits 2 --rank 5", "rank"),
        ("--qubits 2 --sampels 3", "--sampels"),
        ("--qubits 2 --amplitudes 1,x", "amplitudes must be"),
        ("--qubits 12 --rank 4096 --samples 9999", "memory"),
        ("--target missing.npy", "missing.npy"),
        ("--data x.npz --rank 2", "--rank"),
        ("--qubits 2 --initial-point missing.npy", "missing.npy"),
    ],
)
def test_bad_input_exits_with_two_and_names_the_cause(arguments, message, tmp_path):
    status, output, error = invoke("train", *arguments.split(), "--out", "run")
    assert (status, output) == (2, "")
    assert message in error
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_each_commands_help_has_an_example(command):
    status, output, _ = invoke(command, "--help")
    assert status == 0
    assert f"qnfl {command}" in output.partition("Example")[2]


def test_help_loads_neither_qiskit_nor_numba():
    command = [sys.executable, "-X", "importtime", "-m", "qnfl_qiskit", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"qiskit", "numba", "numpy"}
    assert "Train a circuit" in run.stdout
