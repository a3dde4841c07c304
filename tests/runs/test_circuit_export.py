import io

import pytest
from qiskit import QuantumCircuit, QuantumRegister, qpy
from qiskit.circuit import Parameter

from qnfl_qiskit.runs.circuit_export import circuit_figure
from tests.cli.invoke import invoke_json

NAMES = [r"$\boldmath{w}$", "cost_in_$", r"\href", "a-b^^", "spin\\", "$$", r"\pi", "50%"]


def test_parameter_names_are_drawn_as_they_are_written():
    circuit = QuantumCircuit(1)
    for name in NAMES:
        circuit.rz(Parameter(name), 0)
        circuit.rz(-circuit.data[-1].params[0], 0)
    figure = circuit_figure(circuit)
    figure.savefig(io.BytesIO(), dpi=20)
    plain = {label.get_text() for label in figure.axes[0].texts if not label.get_parse_math()}
    assert plain == {sign + name for name in NAMES for sign in ("", "-")}


@pytest.mark.parametrize("backend", ["aer_shots", "fake_manila"])
def test_an_ansatz_with_latex_in_all_its_names_is_transpiled(tmp_path, backend):
    angle = Parameter(NAMES[0])
    block = QuantumCircuit(1, name=r"$\oops$")
    block.ry(angle, 0)
    ansatz = QuantumCircuit(QuantumRegister(1, r"$\wire_^$"), name="$x^$")
    ansatz.append(block.to_gate(label=r"$\label{$"), [0])
    ansatz.barrier(label=r"$\stop$")
    with (tmp_path / "ansatz.qpy").open("wb") as file:
        qpy.dump(ansatz, file)
    options = ("--qubits", 1, "--backend", backend, "--ansatz", tmp_path / "ansatz.qpy")
    assert "circuit_0.png" in invoke_json("transpile", *options, "--out", tmp_path / "out")["files"]
    assert NAMES[0] in (tmp_path / "out/circuit_0.txt").read_text(encoding="utf-8")
