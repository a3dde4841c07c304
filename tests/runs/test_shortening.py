import numba
import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import Parameter
from qiskit.circuit.library import CCXGate, CSwapGate, QFTGate
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, SuperOp, process_fidelity, random_unitary
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer.noise import depolarizing_error

import qnfl_qiskit as qnfl
from qnfl_qiskit.compiling.search.search import Search
from tests.cli.invoke import invoke, invoke_json
from tests.oracle import cnots, qiskit_loss

TOFFOLI = Operator(CCXGate()).data


def infidelity(circuit, target):
    return 1 - process_fidelity(Operator(circuit), Operator(target))


def edges_used(circuit):
    steps = circuit.get_instructions("cx")
    return {tuple(sorted(circuit.find_bit(q).index for q in step.qubits)) for step in steps}


def planted(qubits, pairs, seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(qubits)
    for pair in [None, *pairs]:
        if pair:
            circuit.cx(*pair)
        for qubit in pair or range(qubits):
            circuit.u(*rng.uniform(0, 6, 3), qubit)
    return circuit


@pytest.fixture(scope="module")
def toffoli():
    return qnfl.shorten(TOFFOLI, seed=1)


@pytest.mark.parametrize(
    ("target", "topology", "record"),
    [
        (random_unitary(2, seed=1), "line", 0),
        (random_unitary(4, seed=1), "ring", 3),
        (np.eye(8), "all", 0),
        (CSwapGate(), "line", 8),
        (QFTGate(3), "line", 7),
        (random_unitary(8, seed=1), [(2, 0), (1, 2)], 14),
    ],
)
def test_known_counts_are_reached_with_the_global_phase(target, topology, record):
    short = qnfl.shorten(Operator(target).data, topology, seed=1)
    assert short.converged
    assert short.cnots == cnots(short.circuit) == record
    assert short.circuit.count_ops().keys() <= {"u", "cx"}
    assert Operator(short.circuit) == Operator(target)


@pytest.mark.parametrize("seed", range(2))
def test_a_planted_circuit_is_found_on_its_star(seed):
    star = [(2, 0), (2, 1), (3, 2)]
    source = planted(4, [star[i] for i in np.random.default_rng(seed).integers(3, size=7)], seed)
    short = qnfl.shorten(Operator(source), CouplingMap(star), effort=0.02, seed=seed)
    assert short.cnots <= 7
    assert edges_used(short.circuit) <= {(0, 2), (1, 2), (2, 3)}
    assert infidelity(short.circuit, source) < 1e-8


def test_a_generic_target_gets_the_count_that_its_parameters_need():
    target = random_unitary(16, seed=2)
    short = qnfl.shorten(target, "line", effort=0.05, seed=1)
    assert short.cnots == 61
    assert infidelity(short.circuit, target) < 1e-8


def test_each_point_of_the_front_has_its_true_error(toffoli):
    counts, errors = zip(*toffoli.front, strict=True)
    assert (counts[0], counts[-1], toffoli.cnots) == (0, 6, 6)
    assert errors[0] == pytest.approx(1 - (6 / 8) ** 2, abs=1e-5)  # the identity's
    assert sorted(errors, reverse=True) == list(errors)
    for count, error in toffoli.front:
        point = toffoli.at(count)
        assert cnots(point.circuit) == point.cnots == count
        assert infidelity(point.circuit, TOFFOLI) == pytest.approx(error, abs=1e-12)
        assert (point.loss, point.converged) == (pytest.approx(error, abs=1e-12), count == 6)


def test_a_looser_tolerance_drops_a_faint_rotation():
    source = planted(3, [(0, 1)], seed=1)
    source.rzz(0.15, 1, 2)
    found = [qnfl.shorten(Operator(source), tol=tol, effort=0.2, seed=1) for tol in (1e-8, 1e-2)]
    assert [short.cnots for short in found] == [3, 1]
    assert 1e-8 < infidelity(found[1].circuit, source) < 1e-2


def test_the_result_is_an_ordinary_run(toffoli):
    data = qnfl.random_training_set(TOFFOLI, samples=3, rank=2, seed=1)
    trained = qnfl.train(data, toffoli.ansatz, initial_point=toffoli.parameters + 0.05, seed=1)
    assert trained.risk < 1e-4
    assert qnfl.evaluate(toffoli.at(3), "exact").loss == pytest.approx(toffoli.at(3).loss)


@pytest.mark.parametrize("qubits", [3, 5])
def test_no_time_at_all_still_gives_an_exact_circuit_on_the_edges(qubits):
    target = random_unitary(2**qubits, seed=1)
    short = qnfl.shorten(target, "line", seconds=0, seed=1)
    assert edges_used(short.circuit) == {(q, q + 1) for q in range(qubits - 1)}
    assert infidelity(short.circuit, target) < 1e-12


def test_a_circuit_never_gets_longer_and_a_long_one_gets_shorter():
    pairs = [(q, q + 1) for q in np.random.default_rng(1).integers(4, size=70).tolist()]
    source = planted(5, pairs, seed=1)
    assert qnfl.shorten(source, "line", effort=0, seed=1).cnots <= 70
    detour = source.compose(planted(3, [(0, 1), (1, 2)] * 20, seed=2), [2, 3, 4])
    short = qnfl.shorten(detour, "line", effort=0.01, seed=1)
    assert short.cnots <= 70 + 30
    assert infidelity(short.circuit, detour) < 1e-8


def test_a_circuit_off_the_edges_is_routed_back_to_its_own_qubits():
    source = random_circuit(4, 3, max_operands=3, seed=3)
    short = qnfl.shorten(source, "line", effort=0, seed=1)
    assert edges_used(short.circuit) <= {(0, 1), (1, 2), (2, 3)}
    assert Operator(short.circuit) == Operator(source)


def test_a_run_is_shortened_from_its_pairs_and_never_lengthened():
    data = qnfl.random_training_set(TOFFOLI, samples=2, rank=4, seed=1)
    short = qnfl.shorten(qnfl.train(data, seed=1), seed=1)
    assert (short.cnots, short.converged) == (6, True)
    assert infidelity(short.circuit, TOFFOLI) < 1e-8

    shallow = qnfl.train(data, layers=1, seed=1)
    capped = qnfl.shorten(shallow, effort=0.3, seed=1)
    assert capped.cnots <= shallow.cnots
    assert not capped.converged
    assert "shorten the training set" in repr(capped).replace("\n", " ")


def test_pairs_are_read_without_their_target():
    data = qnfl.random_training_set(TOFFOLI, samples=2, seed=1)
    misled = data.with_target(random_unitary(8, seed=1))
    first, second = (qnfl.shorten(each, effort=0.1, seed=1) for each in (data, misled))
    np.testing.assert_array_equal(first.parameters, second.parameters)
    assert qiskit_loss(data, first.circuit) < 1e-8
    assert "leave part of the target open" in repr(first).replace("\n", " ")


def test_orthogonal_pairs_leave_their_phases_free():
    data = qnfl.TrainingSet.from_target(TOFFOLI, np.eye(8))
    short = qnfl.shorten(data, seed=1)
    assert short.cnots == 3  # the gate of Margolus
    assert qiskit_loss(data, short.circuit) < 1e-8


def test_faint_directions_count_in_full():
    controlled_z = np.diag([1, 1, 1, -1])
    state = np.diag([1, 1, 1, 1e-5]).ravel()
    data = qnfl.TrainingSet.from_target(controlled_z, [state / np.linalg.norm(state)])
    assert qiskit_loss(data, QuantumCircuit(2)) < 1e-8
    assert infidelity(qnfl.shorten(data, seed=1).circuit, controlled_z) < 1e-8


@pytest.mark.parametrize(("gate_error", "best"), [(1e-4, 4), (0.01, 2), (0.2, 0)])
def test_the_point_marked_for_a_device_errs_least_under_its_noise(gate_error, best):
    source = QuantumCircuit(3)
    source.rzz(0.9, 0, 1)
    source.rxx(0.1, 1, 2)
    device = GenericBackendV2(3, coupling_map=CouplingMap.from_line(3), seed=1)
    for name in ("cx", "sx", "x"):
        for qubits in device.target[name]:
            properties = InstructionProperties(1e-9, gate_error * (name == "cx"))
            device.target.update_instruction_properties(name, qubits, properties)
    short = qnfl.shorten(Operator(source), backend=device, effort=0.3, seed=1)

    def true_error(circuit):
        channel = SuperOp(np.eye(64))
        for step in circuit.data:
            on = [circuit.find_bit(qubit).index for qubit in step.qubits]
            channel = channel.compose(step.operation, on)
            if step.name == "cx":
                channel = channel.compose(depolarizing_error(gate_error * 4 / 3, 2), on)
        return 1 - process_fidelity(channel, Operator(source))

    truth = {count: true_error(short.at(count).circuit) for count, _ in short.front}
    assert short.best_on_device == min(truth, key=truth.get) == best
    assert short.device_errors == pytest.approx(list(truth.values()), rel=0.06)
    assert qnfl.plots.plot_front(short).lines[-1].get_xdata() == [best]


def test_one_seed_gives_one_circuit_on_any_cores_and_across_ctrl_c(tmp_path, monkeypatch):
    def search(**options):
        return qnfl.shorten(TOFFOLI, "line", effort=0.4, seed=3, **options)

    whole, take = search(), Search._take

    def interrupt(self, *arguments, **options):
        if self.moves > whole.evaluations / 3:
            raise KeyboardInterrupt
        take(self, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Search, "_take", interrupt)
        patch.setattr(numba, "get_num_threads", lambda: 1)
        cut = search(out=tmp_path)
    assert (cut.stop_reason, cut.converged) == ("interrupted", True)
    assert infidelity(qnfl.load_result(tmp_path).circuit, TOFFOLI) < 1e-8
    monkeypatch.setattr(numba, "get_num_threads", lambda: 5)
    for again in (search(out=tmp_path), search(out=tmp_path), qnfl.load_result(tmp_path)):
        assert (again.evaluations, again.front) == (whole.evaluations, whole.front)
        np.testing.assert_array_equal(again.parameters, whole.parameters)
    (tmp_path / "checkpoint" / "search.npz").write_bytes(b"damaged")
    assert qnfl.shorten(TOFFOLI, "line", effort=0, out=tmp_path).cnots == whole.cnots
    with pytest.raises(ValueError, match="different work: edges"):
        qnfl.shorten(TOFFOLI, out=tmp_path)


def test_the_command_writes_a_folder_that_the_others_open(tmp_path):
    target, out = planted(3, [(0, 2), (2, 1)], seed=1), tmp_path / "short"
    np.save(tmp_path / "target.npy", Operator(target).data)
    options = "--topology", "0-2,1-2", "--effort", 0.1, "--seed", 1, "--out", out
    printed = invoke_json("shorten", tmp_path / "target.npy", *options)
    assert printed["cnots"] == 2
    for count, error in printed["front"]:
        circuit = qasm3.load(out / "front" / f"cnots-{count}.qasm")
        assert infidelity(circuit, target) == pytest.approx(error, abs=1e-9)
    assert invoke_json("evaluate", out, "--backend", "aer_statevector")["loss"] < 1e-8
    assert invoke_json("plot", out)["figures"][0] == str(out / "front.png")
    again = invoke_json("shorten", out, "--effort", 0, "--out", tmp_path / "again")
    assert again["cnots"] == 2
    status, _, message = invoke("shorten", out, "--topology", "0-1;2")
    assert (status, "edges such as 0-1,1-2" in message) == (2, True)


def unbound():
    circuit = QuantumCircuit(2)
    circuit.rx(Parameter("t"), 0)
    return circuit


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.eye(128), {}, "at most 6 qubits, and this has 7. Cut"),
        (QuantumCircuit(40), {}, "at most 6 qubits"),
        (np.ones((4, 4)), {}, "source is not unitary"),
        ("toffoli.qasm", {}, "read_target"),
        (unbound(), {}, "without values"),
        (TOFFOLI, {"topology": "lien"}, "Did you mean 'line'"),
        (TOFFOLI, {"topology": 3}, "list of edges"),
        (TOFFOLI, {"topology": [(0, 1)]}, "does not connect"),
        (TOFFOLI, {"topology": CouplingMap.from_line(5)}, "Number the qubits"),
        (TOFFOLI, {"tol": 0}, "at least 1e-18"),
        (TOFFOLI, {"seconds": -1}, "seconds must be"),
        (TOFFOLI, {"seconds": 1, "effort": 2}, "one or the other"),
        (TOFFOLI, {"backend": "aer_shots"}, "no gate noise"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(source, options, message, tmp_path):
    with pytest.raises(qnfl.InputError, match=message):
        qnfl.shorten(source, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()
