import numpy as np
import pytest
from qiskit import qasm3, qpy

import qnfl_qiskit as qnfl
from qnfl_qiskit.compiling.native import check_fits_device
from tests.backends.stand_in import ibm  # noqa: F401
from tests.cli.invoke import invoke, invoke_json
from tests.oracle import noiseless_fidelity

SMALL = ("--qubits", 2, "--rank", 2, "--samples", 2, "--layers", 3, "--seed", 1)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("qnfl_qiskit.runs.circuit_export._MAX_DRAWN_GATES", 0)


def test_the_files_hold_the_circuits_of_the_same_training(tmp_path):
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    options = (*SMALL, "--backend", "fake_manila", "--overlap", "compute-uncompute")
    report = invoke_json("transpile", *options, "--out", "out")
    trained = invoke_json("train", *options, "--out", "run")
    assert report["training"]["jobs"] == trained["jobs"]
    assert report["training"]["shots"] == trained["shots"]
    assert report["evaluation"]["seconds"] == pytest.approx(2 + 4 * 4096 * 250e-6, rel=0.1)
    assert not report["returns_noise"]

    result = qnfl.load_result("run")
    with (tmp_path / "out/circuits.qpy").open("rb") as file:
        stored = qpy.load(file)
    texts = [qasm3.load(f"out/circuit_{index}.qasm") for index in range(2)]
    for circuits in (stored, texts):
        bound = [circuit.assign_parameters(result.parameters) for circuit in circuits]
        found = 1 - np.mean([noiseless_fidelity(each, "compute-uncompute") for each in bound])
        assert found == pytest.approx(result.data.loss_of(result.unitary), abs=1e-6)
    for circuit, cost in zip(stored, report["circuits"], strict=True):
        check_fits_device(circuit, FakeManilaV2().target)
        assert cost["two_qubit_gates"] == circuit.count_ops()["cx"]
    assert (tmp_path / "out/circuit_0.png").read_bytes().startswith(b"\x89PNG")
    assert "meas" in (tmp_path / "out/circuit_0.txt").read_text(encoding="utf-8")


@pytest.mark.usefixtures("undrawn")
def test_deep_circuits_are_called_noise():
    options = ("--qubits", 2, "--backend", "fake_manila", "--overlap", "compute-uncompute")
    assert "would return noise" in invoke("transpile", *options, "--layers", 600)[1]
    status, shallow, _ = invoke("transpile", *options, "--layers", 2)
    assert status == 0
    assert "noise." not in shallow


@pytest.mark.usefixtures("undrawn")
def test_plain_aer_has_gate_counts_but_no_device_time():
    report = invoke_json("transpile", *SMALL, "--backend", "aer_shots", "--topology", "line")
    assert report["circuits"][0]["two_qubit_gates"] == 3 + 3 + 3 + 3
    assert report["evaluation"]["seconds"] is None


@pytest.mark.usefixtures("undrawn")
def test_nothing_is_submitted_to_hardware(ibm):  # noqa: F811
    report = invoke_json("transpile", *SMALL, "--backend", "ibm")
    assert report["training"]["seconds"] > 0
    assert not ibm.jobs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--qubits", 2, "--backend", "exact"), "takes no shots"),
        (("--qubits", 2, "--overlap", "swap"), "Unknown overlap"),
        (("--qubits", 2, "--shots", 0), "shots must be at least 1"),
        (("--qubits", 3, "--rank", 8, "--backend", "fake_manila"), "needs 6 qubits"),
        (("--qubits", 6, "--samples", 64, "--layers", 4000), "limit for transpiling"),
    ],
)
def test_bad_requests_leave_nothing_behind(options, message, tmp_path):
    status, _, error = invoke("transpile", *options, "--out", "out")
    assert status == 2
    assert message in error
    assert not any(tmp_path.iterdir())


def test_a_folder_with_other_work_is_kept(tmp_path):
    invoke_json("train", *SMALL, "--out", "run")
    before = {file.name: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    status, _, error = invoke("transpile", *SMALL, "--backend", "aer_shots", "--out", "run")
    assert status == 2
    assert "different work" in error
    assert before == {file.name: file.read_bytes() for file in (tmp_path / "run").iterdir()}
