import numba
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import QFTGate, efficient_su2, real_amplitudes
from qiskit.quantum_info import Operator, random_unitary

from qnfl_qiskit.circuits.ansatz import layered_ansatz, u3_cnot_ansatz
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.engine.choice import engine_for, unitary_of
from tests.problems import tangled_circuit


def with_blocks():
    circuit = real_amplitudes(5, reps=1)
    circuit.append(QFTGate(3), [4, 0, 2])
    circuit.barrier()
    circuit.mcx([0, 1, 3], 2)  # with an idle qubit, which Qiskit would like to assume clean
    circuit.unitary(random_unitary(4, seed=3), [3, 1])
    circuit.swap(0, 4)
    return circuit


CIRCUITS = {
    **{f"ring-{n}": lambda n=n: u3_cnot_ansatz(n, 3) for n in range(1, 8)},
    **{
        f"tangled-{n}-{s}": lambda n=n, s=s: tangled_circuit(n, s)
        for n in (1, 2, 3, 5)
        for s in (0, 1)
    },
    "line": lambda: u3_cnot_ansatz(4, 3, "line"),
    "many-runs": lambda: u3_cnot_ansatz(6, 70),
    "efficient_su2": lambda: efficient_su2(3, reps=2),
    "real_amplitudes": lambda: real_amplitudes(4, reps=2, entanglement="full"),
    "blocks": with_blocks,
}


def complex_normal(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


@pytest.mark.parametrize("name", CIRCUITS)
def test_forward_is_qiskits_operator_and_backward_its_derivative(name):
    circuit, rng = CIRCUITS[name](), np.random.default_rng(5)
    size = 2**circuit.num_qubits
    width = int(rng.integers(1, size + 1))
    columns, cotangent = complex_normal(rng, 2, size, width)
    x = rng.uniform(-7, 7, circuit.num_parameters)
    engine = engine_for(lower(circuit), columns)

    expected = Operator(circuit.assign_parameters(x)).data @ columns
    np.testing.assert_allclose(engine.apply(x).output, expected, atol=1e-10)
    gradient = engine.apply(x).vjp(cotangent)

    direction = rng.normal(size=len(x))
    direction /= np.linalg.norm(direction)
    along = [np.vdot(cotangent, engine.apply(x + h * direction).output).real for h in (1e-6, -1e-6)]
    assert gradient @ direction == pytest.approx((along[0] - along[1]) / 2e-6, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("precision", "error"), [(np.float64, 1e-12), (np.float32, 2e-5)])
@pytest.mark.parametrize("theta", [np.pi, np.pi - 1e-9, -np.pi + 1e-5, np.pi / 2, 3 * np.pi, 0])
def test_angles_at_and_next_to_the_tangents_poles(precision, error, theta):
    rng = np.random.default_rng(1)
    circuit = u3_cnot_ansatz(5, 2)
    x = rng.uniform(0, 6, circuit.num_parameters)
    x[::3] = theta
    cotangent = complex_normal(rng, 32, 32) / 32
    engine = engine_for(lower(circuit), np.eye(32), precision)

    def matrix(shift=0.0):
        return Operator(circuit.assign_parameters(x + shift)).data

    np.testing.assert_allclose(engine.apply(x).output, matrix(), atol=error)
    # A matrix entry is a sinusoid of theta / 2, so this shift rule is exact.
    shift = np.pi * np.eye(len(x))[6]
    expected = np.vdot(cotangent, matrix(shift) - matrix(-shift)).real / 4
    assert engine.apply(x).vjp(cotangent)[6] == pytest.approx(expected, abs=error)


def test_thread_count_changes_no_bit(monkeypatch):
    rng = np.random.default_rng(2)
    ansatz = layered_ansatz(7, 20)
    columns, cotangent = complex_normal(rng, 2, 128, 101)
    x = rng.normal(size=ansatz.num_parameters)
    outcomes = []
    for threads in (1, 2, 3):
        monkeypatch.setattr(numba, "get_num_threads", lambda threads=threads: threads)
        engine = engine_for(ansatz, columns)
        outcomes.append(
            (engine.apply(x).output.tobytes(), engine.apply(x).vjp(cotangent).tobytes())
        )
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_circuit_without_gates_is_its_global_phase():
    matrix = unitary_of(lower(QuantumCircuit(2, global_phase=0.4)), np.zeros(0))
    np.testing.assert_allclose(matrix, np.exp(0.4j) * np.eye(4), atol=1e-15)


def test_a_sweep_gives_its_own_gradient_whatever_happened_since():
    engine, x = engine_for(layered_ansatz(2, 1), np.eye(4)), np.arange(6.0)
    sweep = engine.apply(x)
    first = sweep.vjp(np.eye(4))
    np.testing.assert_array_equal(sweep.vjp(np.eye(4)), first)
    x += 1
    assert not np.allclose(engine.apply(x).vjp(np.eye(4)), first)
    np.testing.assert_array_equal(sweep.vjp(np.eye(4)), first)


@pytest.mark.parametrize("name", [*CIRCUITS, "deep"])
def test_the_jacobian_against_differences_of_qiskits_operator(name):
    circuit = (
        tangled_circuit(2, 1).repeat(12).compose(u3_cnot_ansatz(2, 9))
        if name == "deep"
        else CIRCUITS[name]()
    )
    rng = np.random.default_rng(6)
    columns = complex_normal(rng, 2**circuit.num_qubits, 3)
    x, direction = rng.uniform(-3, 3, (2, circuit.num_parameters))
    up, down = (Operator(circuit.assign_parameters(x + h * direction)).data for h in (1e-7, -1e-7))
    found = np.tensordot(direction, engine_for(lower(circuit), columns).apply(x).jacobian(), 1)
    np.testing.assert_allclose(found.T, (up - down) @ columns / 2e-7, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("vector", [32, 64])
def test_a_long_sweep_at_either_vector_width(monkeypatch, vector):
    """LLVM splits vectors that the processor lacks, so both run anywhere."""
    monkeypatch.setattr("qnfl_qiskit.engine.cpu.engine.widest_bytes", lambda: vector)
    rng, circuit = np.random.default_rng(3), u3_cnot_ansatz(7, 18)
    columns, cotangent = complex_normal(rng, 2, 128, 51)
    x = rng.uniform(-7, 7, circuit.num_parameters)
    engine = engine_for(lower(circuit), columns)
    assert engine._states[0, 0, 0].nbytes == vector
    sweep = engine.apply(x)
    expected = Operator(circuit.assign_parameters(x)).data @ columns
    np.testing.assert_allclose(sweep.output, expected, atol=1e-10)
    by_tangents = np.einsum("pcr,rc->p", sweep.jacobian(), cotangent.conj()).real
    np.testing.assert_allclose(sweep.vjp(cotangent), by_tangents, atol=1e-8)
