"""Against matrices written down here, since Qiskit's importers misread some of these files."""

from functools import reduce
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import Gate
from qiskit.circuit.library import efficient_su2, get_standard_gate_name_mapping
from qiskit.quantum_info import Operator
from scipy.linalg import expm

from qnfl_qiskit import InputError, Notice, read_target
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.data.io.files import read_circuit
from qnfl_qiskit.data.io.qasm.gates import LIBRARY
from qnfl_qiskit.data.io.qasm.plain import as_version2
from qnfl_qiskit.data.io.qasm.version2 import parse_version2
from qnfl_qiskit.engine.choice import unitary_of
from qnfl_qiskit.unitaries import as_unitary
from tests.data.io.written import written

V2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
V3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
VERSIONS = [pytest.param(V2, id="2"), pytest.param(V3, id="3")]
ONE, X, Y, Z = np.eye(2), np.eye(2)[::-1], np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
H, SX = (X + Z) / np.sqrt(2), np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2


def turn(pauli, angle):
    return expm(-0.5j * angle * pauli)


def phase(angle):
    return np.diag([1, np.exp(1j * angle)])


def control(matrix, on=1):
    """The control is the lowest qubit."""
    return np.kron(matrix, np.diag([1 - on, on])) + np.kron(
        np.eye(len(matrix)), np.diag([on, 1 - on])
    )


def placed(matrix, qubits, width):
    """The matrix on these qubits of `width`, entry by entry."""
    states = np.arange(2**width)
    inner = sum((states >> qubit & 1) << place for place, qubit in enumerate(qubits))
    outer = states & ~sum(1 << qubit for qubit in qubits)
    return matrix[np.ix_(inner, inner)] * (outer[:, None] == outer)


def matrix_of(code):
    return Operator(read_target(written("u.qasm", code))).data


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=1e-9)


@pytest.mark.parametrize("header", VERSIONS)
@pytest.mark.parametrize(
    ("code", "matrix"),
    [
        ("gate g(z, a) k { ry(z) k; rx(a) k; } g(1, 2) q;", turn(X, 2) @ turn(Y, 1)),
        ("gate h a { x a; } h q;", X),
        ("gate p a { y a; } gate u(t) a { p a; rx(t/2) a; } u(1) q;", turn(X, 0.5) @ Y),
        ("gate Twist(T) A { rx(T) A; } Twist(1.E0) q;", turn(X, 1)),
        ("gate g(p) u { ry(p) u; } g(1) q;", turn(Y, 1)),
        ("qreg u[1]; creg p[1]; sxdg u; u(0, 0, 1) q;", np.kron(SX.conj(), phase(1))),
        ("qreg r[1]; ryy(0.3) q, r;", turn(np.kron(Y, Y), 0.3)),
        ("qreg r[1]; gate cx a, b { CX b, a; } cx r, q;", control(X)),
        ("qreg g[1]; gate g _a { x _a; } g g;", np.kron(X, ONE)),
        ("// gate h a { x a; }\n/* gate h\n*/ h q;", H),
    ],
)
def test_both_versions_keep_to_what_the_file_defines(header, code, matrix):
    assert_close(matrix_of(f"{header}qreg q[1];\n{code}"), matrix)


@pytest.mark.parametrize(
    ("code", "matrix"),
    [
        ("gate delay(t) a { ry(t) a; } delay(1) q[0];", np.kron(ONE, turn(Y, 1))),
        ("opaque delay(t) a; delay(160) q[0]; x q[1];", np.kron(X, ONE)),
        ("rx(1/2*pi^2) q[0];", np.kron(ONE, turn(X, np.pi**2 / 2))),
        ("U1q(0.4, pi/2) q[0]; st q[1];", np.kron(phase(np.pi / 8), turn(Y, 0.4))),
        ("pxz(0, 0.5, 0.3) q[0]; ct q[0], q[1];", np.diag([1, 1j, 1, 1j**1.5])),
        ("sqisw q[0], q[1];", turn(np.kron(X, X) + np.kron(Y, Y), -np.pi / 4)),
        ("syc q[0], q[1];", np.diag([1, -1j, -1j, 1j ** (-1 / 3)])[[0, 2, 1, 3]]),
    ],
)
def test_version_2_has_delays_real_division_and_bqskits_gates(code, matrix):
    assert_close(matrix_of(f"{V2}qreg q[2];\n{code}"), matrix)


@pytest.mark.parametrize("header", VERSIONS)
def test_included_definitions_hold_too(header, tmp_path):
    (tmp_path / "lib").mkdir()
    written("lib/outer.inc", 'include "inner.inc"; // sx\ngate rx(t) a {\n sx a; ry(t) a;\n}')
    written("lib/inner.inc", "gate sx a { z a; }")
    code = f'{header}include "lib/outer.inc";\nqreg q[1];\nrx(1) q;\n'
    assert_close(matrix_of(code), turn(Y, 1) @ Z)
    with pytest.raises(InputError, match=r"line 6.*'nope'"):
        matrix_of(code + "nope q;")


@pytest.mark.parametrize(
    ("code", "angle"),
    [
        ("rx(pi / 2**3 - -2**2 + 2**-1) q;", np.pi / 8 + 4.5),
        ("rx(arccos(0.5) * sqrt(4) + log(exp(1)) + mod(7, pow(2, 2))) q;", 2 * np.pi / 3 + 4),
        ("const int n = 7 / 2; const float f = n; rx(f / 2 + 6 / 3 + τ) q;", 3.5 + 2 * np.pi),
        ("const angle[2] a = 1.5; rx(a) q;", np.pi / 2),
        ("for int k in [5:-2:1] rx(k) q;", 9),
        ("for float k in {1, 2} { rx(k / 4) q; }", 0.75),
        ("for int k in [0:9] { if (k == 1) continue; if (k > 3 && true) break; rx(k) q; }", 5),
        ("int k = 1; while (k < 9) { k *= 2; } rx(k / 32.0) q;", 0.5),
        ("int k = 2; { int k = 5; } switch (k) { case 1, 2 { rx(1) q; } default { x q; } }", 1),
        ('bit[3] b = "011"; if (b[2]) x q; else rx(int(b)) q;', 3),
        ("array[float, 2] a = {0.1, 0.2}; a[0] += 1; for float t in a { rx(t) q; }", 1.3),
        ("def f(float t, qubit a) -> float { rx(t) a; return t / 2; } rx(f(1, q)) q;", 1.5),
        ("const float t = 1; gate g a { rx(t) a; } for int t in [5:5] { g q; }", 1),
        ("for int k in {7 / 2, 1} rx(k) q; int n = 7; n = n / 2 * 2; rx(n) q;", 10),
        ("pow(pow(2, 2)) @ rx(pow(abs(asin(-1)), 2)) q;", np.pi**2),
        ("array[float, 2, 1] a = {{1}, {2}}; a[1, 0] = 4; rx(a[1][0] + sizeof(a, 1)) q;", 5),
        ("pragma any thing\nreset q; box { rx(1) q; delay[9ns] q; } barrier; end; x q;", 1),
    ],
)
def test_what_is_known_before_the_run_is_computed(code, angle):
    assert_close(matrix_of(f"{V3}qubit q;\n{code}"), turn(X, angle))


@pytest.mark.parametrize(
    ("code", "matrix"),
    [
        ("let r = q[1] ++ q[{0}]; cx r[-1], r[0];", control(X)),
        (
            "let r = q[1:-1:0]; s r[0]; gphase(0.5) q;",
            np.kron(phase(np.pi / 2), ONE) * np.exp(0.5j),
        ),
        ("h q[:];", np.kron(H, H)),
        ("ctrl @ gphase(0.3) q[1];", np.kron(phase(0.3), ONE)),
        ("gate x a { z a; gphase(1); } negctrl @ x q[0], q[1];", control(np.exp(1j) * Z, on=0)),
        ("ctrl @ pow(0.5) @ x q[0], q[1];", control(SX)),
        ("pow(0.5) @ inv @ z q[0]; inv @ pow(0.5) @ z q[1];", np.diag([1, 1j, -1j, 1])),
    ],
)
def test_aliases_and_modifiers(code, matrix):
    assert_close(matrix_of(f"{V3}qubit[2] q;\n{code}"), matrix)


def test_inputs_pass_through_functions_definitions_and_modifiers():
    code = V3 + (
        "input float a; input angle b; qubit[3] q;\n"
        "gate g(y, x) k { ry(sin(y) * x**2) k; gphase(x); }\n"
        "ctrl(2) @ inv @ g(a, b) q[0], q[1], q[2]; pow(0.5) @ rx(a) q[0];"
    )
    found = unitary_of(lower(read_circuit(written("a.qasm", code))), np.array([0.7, 1.2]))
    inverse = turn(Y, -np.sin(0.7) * 1.2**2) * np.exp(-1.2j)
    assert_close(found, placed(turn(X, 0.35), [0], 3) @ control(control(inverse)))


def test_a_controlled_u_has_qiskits_phase_and_says_so():
    with pytest.warns(Notice, match="line 5.*global phase of U"):
        found = matrix_of(V3 + "gate g a { U(1, 0, 0) a; }\nqubit[2] q;\nctrl @ g q[0], q[1];")
    assert_close(found, control(turn(Y, 1)))


def random_program(rng, has_modifiers):
    """Gates that call earlier ones and take standard names, and the matrix of the last."""
    known = {
        "rx": (1, 1, lambda t: turn(X, t)),
        "ry": (1, 1, lambda t: turn(Y, t)),
        "cx": (0, 2, lambda: control(X)),
    }
    code = ""
    for name in rng.permutation(["rzz", "h", "swap", "p", "u", "cz", "mine"])[:4]:
        formals = rng.permutation(["theta", "phi", "t10", "t2"])[: rng.integers(1, 5)]
        wires = rng.permutation(["a", "c", "b"])[: 3 if len(known) > 4 else 2]
        calls, lines = [], []
        for callee in rng.choice(list(known), 3):
            count, width, function = known[callee]
            weights = rng.integers(-2, 3, (count, len(formals)))
            prefix, change = "", np.asarray
            if has_modifiers:
                options = [("inv @", np.linalg.inv, 0), ("pow(2) @", lambda m: m @ m, 0)]
                if width < len(wires):
                    options += [("ctrl @", control, 1), ("negctrl @", lambda m: control(m, 0), 1)]
                prefix, change, controls = options[rng.integers(len(options))]
                width += controls
            qubits = rng.permutation(len(wires))[:width]
            sums = ("+".join(map("{}*{}/2".format, row, formals)) for row in weights)
            lines.append(f"{prefix} {callee}({','.join(sums)}) {','.join(wires[qubits])};")
            calls.append((function, weights / 2, change, qubits))
        shift = has_modifiers * rng.normal()
        lines += [f"gphase({shift});"] * has_modifiers

        def matrix(*angles, calls=calls, width=wires.size, shift=shift):
            parts = (placed(g(f(*w @ angles)), qubits, width) for f, w, g, qubits in calls)
            return np.exp(1j * shift) * reduce(lambda done, part: part @ done, parts)

        known[name] = (len(formals), len(wires), matrix)
        code += f"gate {name}({','.join(formals)}) {','.join(wires)} {{ {' '.join(lines)} }}\n"
    angles = rng.integers(-5, 6, len(formals))
    code += f"qreg q[3];\n{name}({','.join(map(str, angles))}) q[0], q[1], q[2];"
    return code, matrix(*angles)


@pytest.mark.parametrize("header", VERSIONS)
def test_random_definitions_mean_what_they_say(header):
    rng = np.random.default_rng(1)
    for _ in range(12):
        code, matrix = random_program(rng, has_modifiers=header == V3)
        circuit = read_target(written("u.qasm", header + code))
        assert_close(Operator(circuit).data, matrix)
        assert_close(unitary_of(lower(circuit), np.empty(0)), matrix)


@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
def test_qiskits_export_of_every_standard_gate_is_read(dumps):
    circuit, rng = QuantumCircuit(4), np.random.default_rng(1)
    for gate in get_standard_gate_name_mapping().values():
        if isinstance(gate, Gate) and gate.num_qubits:
            bound = gate.base_class(*rng.normal(size=len(gate.params)))
            circuit.append(bound, rng.permutation(4)[: gate.num_qubits].tolist())
    wanted = Operator(circuit)
    circuit.delay(16, 0)
    assert wanted.equiv(matrix_of(dumps(circuit)))


@pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")
def test_a_plain_list_of_gates_means_the_same_to_both_parsers():
    angles = cycle(["0.25", "-3*pi/4", "2", "pi*-0.3", "-1.5e-01", "-pi", "pi/7"])
    code = f"{V3}bit[1] c;\nqubit[5] x;\n"
    for name, gate in LIBRARY.items():
        if gate.num_qubits and name != "delay":
            arguments = ", ".join(islice(angles, gate.num_params))
            qubits = ", ".join(f"x[{k}]" for k in (3, 0, 4, 2, 1)[: gate.num_qubits])
            code += f"{name}({arguments}) {qubits};\n".replace("()", "")
    code += "barrier x[0], x[1];\nc[0] = measure x[2];\n"
    assert parse_version2(as_version2(code.replace(V3, "")), Path("u.qasm")).num_qubits == 5
    assert as_version2(code.replace(V3, "") + "end;") is None
    assert_close(matrix_of(code), matrix_of(code + "end;"))


def test_three_controls_reach_the_engine():
    circuit = read_circuit(written("u.qasm", V2 + "qreg q[4]; c3x q[0], q[1], q[2], q[3];"))
    assert_close(unitary_of(lower(circuit), np.empty(0)), control(control(control(X))))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (V2 + "qreg q[1]; rx q;", "without its angles"),
        (V2 + f"qreg q[1]; x q[{10**30}];", "more than 10,000 bits"),
        (V2 + "qreg q[1]; rx(1e400) q;", "no unitary matrix"),
        (V3 + f"qubit q; rx({'9' * 5000}) q;", "too many digits"),
        ('include "stdgates.inc";', "is empty"),
    ],
    ids=range(5),
)
def test_what_a_parser_trips_over_is_refused(code, message):
    with pytest.raises(InputError, match=message):
        as_unitary(read_target(written("u.qasm", code)))


@pytest.mark.filterwarnings("ignore::qnfl_qiskit.Notice")
def test_an_ansatz_that_is_wrapped_as_a_gate_keeps_its_angles():
    ansatz, wrapped, angles = efficient_su2(2, reps=3), QuantumCircuit(2), np.arange(16.0)
    wrapped.append(ansatz.to_gate(), [0, 1])
    read = read_circuit(written("a.qasm", qasm3.dumps(wrapped)))
    assert Operator(read.assign_parameters(angles)) == Operator(ansatz.assign_parameters(angles))


def test_a_devices_qubits_are_read_only_as_numbered_from_0():
    with pytest.warns(Notice, match="line 3.*loses its layout"):
        assert_close(matrix_of(V3 + "z $1;\ncx $0, $1;"), control(X) @ np.kron(Z, ONE))
    for code in ("cx $45, $46;", "bit[2] c; cx $0, $1; c[0] = measure $1; c[1] = measure $0;"):
        with pytest.raises(InputError, match=r"line 3.*save it as QPY"):
            matrix_of(V3 + code)
    with pytest.raises(InputError, match=r"156 qubits.*save it as QPY"):
        matrix_of(V2 + "qreg q[156]; cx q[45], q[46];")
    with pytest.warns(Notice, match="another order"):
        matrix_of(V2 + "qreg q[2]; creg c[2]; measure q[0] -> c[1]; measure q[1] -> c[0];")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("ry(3/4*pi) q;", r"write 3\.0 / 4"),
        ("for int k in [1:2] { ry(k/2) q; }", r"write float\(k\) / 2"),
        ("const float t = 1/2;", "divides integers"),
        ("pow(1/2) @ x q;", "divides integers"),
        ("if (0.2 > 1/2) x q;", "divides integers"),
        ("int n = 1/2 * 4;", "divides integers"),
        ("int n = 10 * sqrt(1/2);", "divides integers"),
        ("x q[1:0];", "empty or out of range"),
        ("x q[-3:0];", "empty or out of range"),
        ("for int k in [1:] x q;", "range is open"),
        ("uint[2] k = 2; if (k[-1]) x q;", "read singly"),
        ("def f(qubit a) { x a; } f(q);", "takes 1 qubit"),
        ("array[int, 2] a; def f(mutable array[int, 1] b) { } f(a[0:0]);", "whole array"),
        ("gate g a { x q[1]; } g q[0];", "not its argument"),
        ("rx q[0];", "takes 1 angle"),
        ("rx(1/2) q[0];", "divides integers"),
        ("rx(2pi) q[0];", "unexpected 'pi'"),
        ("if (true) { qubit r; }", "must be global"),
        ("ry(pi/2^3) q;", r"write \*\*"),
        ("for int k in [0:2^3] x q;", r"write \*\*"),
        ("ry(-1 % 3) q;", "differ on the sign"),
        ("const angle a = -1;", "as a float"),
        ("uint[2] k = 4;", "does not fit"),
        ("x q; gate x a { h a; }", "used or defined before"),
        ("gate g a { g a; }", "used or defined before"),
        ("const int n = 1; n = 2;", "cannot change"),
        ("qubit q;", "declared twice"),
        ("rx q;", "takes 1 angle and 1 qubit"),
        ("cx q[0], q[0];", "same qubit twice"),
        ("qubit[3] r; cx q, r;", "differ in size"),
        ("x q[2];", "indices"),
        ("rx(t) q;", "'t' is not declared"),
        ("rx(sqrt(-1)) q;", "finite real"),
        ("rx(9**9**9**9) q;", "cannot be evaluated"),
        ("input float t; pow(t) @ h q;", "depends on an input"),
        ("bit c = 0; c = measure q[0]; if (c) x q[1];", "is measured"),
        ("extern f();", "neither a gate"),
        ("qubit[10**9] r;", "a register holds"),
        ("for int k in [0:10**9] x q;", "unrolls to more"),
        ("for int j in [0:9999] for int k in [0:9999] { }", "unrolls to more"),
        ("pow(10**9) @ x q;", "unrolls to more"),
        ("while (true) { }", "still runs"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_line(code, message):
    with pytest.raises(InputError, match=rf"u\.qasm, line 4: .*{message}"):
        matrix_of(f"{V3}qubit[2] q;\n{code}")


@pytest.mark.parametrize("header", VERSIONS)
@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "".join(f"gate g{k + 1} a {{ g{k} a; g{k} a; }}" for k in range(60)) + "g60 q;",
            "unrolls",
        ),
        ('include "u.qasm";', "includes or calls itself"),
        ('include "gone.inc";', "gone.inc, which is missing"),
    ],
    ids=["doubling", "cycle", "missing"],
)
def test_files_that_never_end_are_refused(header, code, message):
    with pytest.raises(InputError, match=rf"u\.qasm.*{message}"):
        matrix_of(f"{header}qreg q[1]; gate g0 a {{ x a; }} {code}")
