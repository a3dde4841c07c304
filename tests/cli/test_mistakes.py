import os
import subprocess
import sys

import numpy as np
import pytest

import qnfl_qiskit as qnfl
from qnfl_qiskit.cli.output import confirmation
from tests.cli.invoke import invoke, invoke_json

QNFL = [sys.executable, "-m", "qnfl_qiskit"]


@pytest.fixture(autouse=True)
def _folder_with_a_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "y.csv").write_text("0, -i\ni, 0\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--qubits", "2.6"], "--qubits must be a whole number, not 2.6"),
        (["train", "--qubits", 1, "--samples", "1.000"], "--samples must be a whole number"),
        (["reproduce", "--repetitions", "5e-1", "--out", "x"], "--repetitions must be a whole"),
        (["train", "--qubits", 1, "--backend", ""], "--backend is empty"),
        (["train", "y.csv"], "'y.csv' belongs to no option"),
        (["train", "--data", "y.csv"], "give it as --target"),
        (["train", "--target", "pairs.npz"], "give it as --data"),
        (["train", "--data", "."], "is a folder"),
        (["train", "--target", "~nobody-here/y.csv"], "no such file"),
        (["train", "--qubits", 1, "--out", "y.csv/run"], "y.csv/run: Not a directory"),
        (["backends", "--init", "--backends", "no/b.yaml"], "no/b.yaml: No such file"),
        (["plot", "missing"], "missing is no folder"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(arguments, message, tmp_path):
    status, stdout, stderr = invoke(*arguments)
    assert (status, stdout) == (2, "")
    assert message in stderr
    assert [path.name for path in tmp_path.iterdir()] == ["y.csv"]


def test_a_count_may_have_an_exponent():
    assert invoke_json("analyze", "--qubits", 1, "--samples", "1.5e2")["samples"] == 150


def test_a_file_name_as_a_target_points_to_its_reader():
    with pytest.raises(qnfl.InputError, match="read_target"):
        qnfl.random_training_set("y.csv", samples=1, rank=1)
    assert np.array_equal(qnfl.read_target("y.csv"), [[0, -1j], [1j, 0]])


def test_closed_input_is_no_consent(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(qnfl.InputError, match="nothing was sent"):
        confirmation(yes=False)("a plan")


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*QNFL, "analyze", "--qubits", "1"]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_a_result_prints_on_an_ascii_terminal():
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    ended = subprocess.run([*QNFL, "dqnn", "--seed", "1"], env=ascii_only, capture_output=True)
    assert ended.returncode == 0, ended.stderr
    assert rb"\xb1" in ended.stdout
