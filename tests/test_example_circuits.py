from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3
from qiskit.quantum_info import Operator, SparsePauliOp
from scipy.linalg import expm

import qnfl_qiskit as qnfl
from circuits.write_examples import write_examples
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from tests.oracle import noiseless_fidelity

FOLDER = Path(__file__).parents[1] / "circuits"


def fourier(dimension):
    return np.fft.ifft(np.eye(dimension), norm="ortho")


def evolution(terms):
    return expm(-0.25j * SparsePauliOp(terms).to_matrix())


TARGETS = {
    "qft": fourier(8),
    "toffoli": np.eye(8)[[0, 1, 2, 7, 4, 5, 6, 3]],
    "trotter_step": evolution(["XII", "IXI", "IIX"]) @ evolution(["ZZI", "IZZ"]),
}


def test_the_files_are_current_and_listed(tmp_path):
    write_examples(tmp_path)
    written = {file.name: qasm3.load(file) for file in tmp_path.iterdir()}
    assert written.keys() == {file.name for file in FOLDER.glob("*.qasm")}
    for name, circuit in written.items():
        assert qasm3.dumps(qasm3.load(FOLDER / name)) == qasm3.dumps(circuit)
        assert f"`{name}`" in (FOLDER / "README.md").read_text()


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_is_what_it_says_and_the_ansatz_learns_it(name):
    target = qasm3.load(FOLDER / f"{name}.qasm")
    np.testing.assert_allclose(Operator(target).data, TARGETS[name], atol=1e-12)
    data = qnfl.random_training_set(target, 1, rank=8, seed=1)
    result = qnfl.train(data, qasm3.load(FOLDER / "ansatz.qasm"), seed=1)
    assert qnfl.risk(TARGETS[name], result.unitary) < 1e-4


@pytest.mark.parametrize("overlap", OVERLAP_TESTS)
def test_each_overlap_circuit_measures_the_fidelity_with_the_fourier_transform(overlap):
    angles = np.random.default_rng(1).uniform(0, 6, 18)
    unitary = Operator(qnfl.u3_cnot_ansatz(2, 3, "line").assign_parameters(angles)).data
    circuit = qasm3.load(FOLDER / f"{overlap.replace('-', '_')}.qasm").assign_parameters(angles)
    expected = abs(np.vdot(fourier(4), unitary) / 4) ** 2
    assert noiseless_fidelity(circuit, overlap) == pytest.approx(expected, abs=1e-12)
