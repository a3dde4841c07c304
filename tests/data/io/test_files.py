import numpy as np
import pytest
import scipy.io
import scipy.sparse
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.library import efficient_su2
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, random_unitary

from qnfl_qiskit import InputError, Notice, TrainingSet, random_training_set
from qnfl_qiskit.data.io import text
from qnfl_qiskit.data.io.files import read_circuit, read_target
from qnfl_qiskit.data.training_set import read_training_set
from tests.data.io.written import written

MATRIX = random_unitary(4, seed=1).data
DATA = random_training_set(MATRIX, 3, 2, "dependent", "equal", seed=1)
INPUTS, OUTPUTS = np.array(DATA.inputs), np.array(DATA.outputs)
HEADER = 'OPENQASM 3;\ninclude "stdgates.inc";\n'


def test_matrices_are_read_from_npy_and_from_a_spreadsheets_text():
    lines = [";".join(f"{z.real}{z.imag:+}i" for z in row) for row in MATRIX]
    sheet = "\ufeff" + "\r\n".join(lines).replace(".", ",")
    assert np.array_equal(read_target(written("U.CSV", sheet)), MATRIX)
    assert np.array_equal(read_target(written("u.npy", np.asfortranarray(MATRIX))), MATRIX)


@pytest.mark.parametrize(
    ("name", "dump"), [("2.qasm", qasm2.dumps), ("3.qasm", qasm3.dumps), ("u.qpy", lambda c: c)]
)
def test_a_measured_circuit_is_read_as_its_gates(name, dump):
    gates = random_circuit(3, 4, seed=1)
    gates.u(0.1, 0.2, 0.3, 1)
    gates.cswap(2, 0, 1)
    with pytest.warns(Notice, match=f"final measurements of {name}"):
        circuit = read_target(written(name, dump(gates.measure_all(inplace=False))))
    assert Operator(circuit).equiv(Operator(gates))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_text_is_read_in_the_encodings_that_windows_saves(encoding):
    matrix = "Unitär\r\n0\t-i\r\ni\t0\r\n".encode(encoding)
    assert np.array_equal(read_target(written("y.unitary", matrix)), [[0, -1j], [1j, 0]])
    circuit = (HEADER + "// Rückwärts\rqubit q;\ry q;").encode(encoding)
    assert np.array_equal(Operator(read_target(written("y.qasm", circuit))), [[0, -1j], [1j, 0]])


@pytest.mark.parametrize("stored", [np.array, scipy.sparse.csc_array])
def test_a_matlab_file_gives_its_one_square_matrix(stored):
    scipy.io.savemat("u.mat", {"n": 2, "psi": MATRIX[0], "U": stored(MATRIX)}, do_compression=True)
    assert np.array_equal(read_target("u.mat"), MATRIX)
    scipy.io.savemat("u.mat", {"U": MATRIX, "H": np.eye(4)})
    with pytest.raises(InputError, match=r"u\.mat must hold one square matrix.*'H'"):
        read_target("u.mat")


def test_an_exported_ansatz_keeps_the_order_of_its_parameters():
    ansatz = efficient_su2(2, reps=2, parameter_prefix="t")
    with pytest.warns(Notice, match=r"t\[0\] to t\[11\]"):
        circuit = read_circuit(written("ansatz.qasm", qasm3.dumps(ansatz)))
    angles = np.random.default_rng(1).normal(size=12)
    assert Operator(circuit.assign_parameters(angles)) == Operator(ansatz.assign_parameters(angles))


@pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")
@pytest.mark.parametrize("names", [[f"t{j}" for j in range(1, 13)], ["gamma", "beta"], ["a", "b"]])
def test_typed_parameters_follow_their_declarations(names):
    code = HEADER + "// input float old;\nqubit q;\n"
    code += "".join(f"input float[64] {name};\n" for name in names)
    code += "".join(f"rx({name}) q;\n" for name in reversed(names))
    bound = read_circuit(written("a.qasm", code)).assign_parameters(range(len(names)))
    assert [step.params[0] for step in bound.data] == list(reversed(range(len(names))))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("u.xlsx", "", "must end in one of"),
        ("u.txt", "1 1\n1 1", "not unitary"),
        ("u.txt", "1 0\n0 nan", "NaN"),
        ("u.txt", b"PK\3\4\0\0", "UTF-8"),
        ("u.mat", "1 0\n0 1", "-v7"),
        ("u.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "-v7"),
        ("u.npy", "1 0\n0 1", "not an .npy array"),
        ("u.npy", "", "not an .npy array"),
        ("u.npy", np.array([{}, {}]), "not an .npy array"),
        ("u.npy", np.ones(4), "square"),
        ("u.qpy", "OPENQASM 2.0;", "QPY"),
        ("u.qpy", [QuantumCircuit(1)] * 2, "holds 2 circuits"),
        ("u.qpy", QuantumCircuit(156), "156 qubits, and uses only 0"),
        ("u.qasm", "// nothing", "empty"),
        ("u.qasm", "OPENQASM 2.0;\nqreg q[1];\nfoo q[0];", "line 3.*'foo'"),
        ("u.qasm", "OPENQASM 2.0;\nqreg q[4000000000];", "register of more"),
        ("u.qasm", HEADER + "qubit q\nh q;", "line 4"),
        ("u.qasm", HEADER + "qubit q;\nh q; ?", "line 4"),
        ("u.qasm", HEADER + "qubit q;\nfoo q;", "foo"),
        ("u.qasm", HEADER + "input float a;\nqubit q;\nrx(a) q;", "without values"),
        ("u.qasm", HEADER + "qubit q;\nbit c;\nc = measure q;\nif (c) x q;", "plain sequence"),
        ("u.qasm", HEADER + "qubit q;\nh q;\nreset q;", "'reset'"),
    ],
)
def test_a_bad_target_file_is_named_with_the_cause(name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_target(written(name, content))


def test_missing_and_oversized_files_are_refused(monkeypatch):
    with pytest.raises(InputError, match="no such file"):
        read_target("u.npy")
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 4)
    with pytest.raises(InputError, match="limit"):
        read_target(written("u.txt", "1 0\n0 1"))


@pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")
def test_saving_keeps_every_bit_and_the_precision():
    data = TrainingSet(INPUTS.round(4), OUTPUTS.round(3), 2)
    data.save("data.npz")
    loaded = TrainingSet.load("data.npz")
    assert np.array_equal(loaded.input_matrices, data.input_matrices)
    assert np.array_equal(loaded.output_matrices, data.output_matrices)
    assert (loaded.precision, loaded.loss_floor) == (1e-4, data.loss_floor)
    assert loaded.geometry.ranks == (2, 2, 2)


def test_saving_keeps_circuits_but_not_the_target():
    first, second = random_circuit(4, 2, seed=1), random_circuit(4, 2, seed=2)
    TrainingSet([INPUTS[0], first], [second, OUTPUTS[1]], 2).with_target(MATRIX).save("data.npz")
    loaded = TrainingSet.load("data.npz")
    assert (loaded.input_circuits, loaded.output_circuits) == ((None, first), (second, None))
    assert loaded.target is None


@pytest.mark.parametrize(
    ("arrays", "target"),
    [
        ({"Inputs": INPUTS, "Outputs": OUTPUTS, "system_qubits": [[2.0]]}, None),
        ({"inputs": INPUTS[:, :, None], "outputs": OUTPUTS}, MATRIX),
        ({"inputs": INPUTS}, MATRIX),
    ],
)
def test_users_archives_are_read(arrays, target):
    np.savez_compressed("data.npz", **arrays)
    assert np.allclose(read_training_set("data.npz", target).output_matrices, DATA.output_matrices)


def test_a_target_in_the_other_qubit_order_is_pointed_out():
    DATA.save("data.npz")
    with pytest.warns(Notice, match="qubit order"):
        read_training_set("data.npz", Operator(MATRIX).reverse_qargs())


@pytest.mark.parametrize(
    ("arrays", "target", "message"),
    [
        ({"inputs": INPUTS}, None, "no outputs and no system_qubits"),
        ({"arr_0": INPUTS}, MATRIX, "no inputs, only: arr_0"),
        ({"inputs": np.array([{}])}, MATRIX, "plain arrays"),
        ({"inputs": 2 * INPUTS}, MATRIX, "norm 2"),
        ({"inputs": INPUTS, "system_qubits": 3}, MATRIX, "target acts on 2"),
        ({"inputs": INPUTS, "system_qubits": [2, 2]}, MATRIX, "one number"),
    ],
)
def test_a_bad_archive_is_named_with_the_cause(arrays, target, message):
    np.savez("data.npz", **arrays)
    with pytest.raises(InputError, match=f"data.npz.*{message}"):
        read_training_set("data.npz", target)


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.qpy", "a.mat"])
def test_a_file_cut_short_anywhere_is_refused(name, tmp_path):
    read = TrainingSet.load if name == "a.npz" else read_target
    scipy.io.savemat("a.mat", {"U": MATRIX})
    DATA.save("a.npz")
    written("a.npy", MATRIX)
    written("a.qpy", random_circuit(2, 3, seed=1))
    whole = (tmp_path / name).read_bytes()
    for end in range(0, len(whole) - 1, len(whole) // 25):
        with pytest.raises(InputError, match=name):
            read(written(name, whole[:end]))
