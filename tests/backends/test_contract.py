"""What every backend must do."""

import numpy as np
import pytest
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from qnfl_qiskit.backends.names import resolve_backend
from tests.oracle import qiskit_gradient, qiskit_loss
from tests.problems import problem

# With how far the device's noise may move a loss.
BACKENDS = {
    "exact": (lambda: "exact", 1e-9),
    "aer_statevector": (lambda: "aer_statevector", 1e-9),
    "aer_shots": (lambda: "aer_shots", 0),
    "fake_fez": (lambda: "fake_fez", 0.06),
    "ibm": (lambda: "ibm", 0),
    "snapshot": (FakeManilaV2, 0.2),
    "aer": (AerSimulator, 0),
    "basic": (BasicSimulator, 0),
    "generic": (lambda: GenericBackendV2(4, seed=1), 0.06),
}
DATA = problem(qubits=1, rank=2, samples=2, amplitudes="random", seed=4)
ANSATZ = qnfl.u3_cnot_ansatz(1, 1)
ANGLES = np.array([2.1, 0.4, 5.0])

pytestmark = pytest.mark.parametrize("name", BACKENDS)


@pytest.fixture
def backend(name, ibm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return BACKENDS[name][0]()


def test_its_loss_and_gradient_are_qiskits(name, backend):
    with qnfl.FidelityLoss(DATA, ANSATZ, backend, seed=1) as loss:
        estimate, (_, gradient) = loss.estimate(ANGLES), loss.value_and_gradient(ANGLES)
    margin = 4 * estimate.stderr + BACKENDS[name][1]
    truth = qiskit_loss(DATA, ANSATZ.assign_parameters(ANGLES))
    assert estimate.value == pytest.approx(truth, abs=margin)
    np.testing.assert_allclose(gradient, qiskit_gradient(DATA, ANSATZ, ANGLES), atol=margin)
    assert (estimate.stderr > 0, loss.jobs) == (
        (True, 2) if loss.backend.takes_shots else (False, 0)
    )


def test_it_trains_into_a_folder_once(backend):
    result = qnfl.train(DATA, backend=backend, seed=1, out="run")
    assert qnfl.risk(DATA.target, result.circuit) < 0.03
    again = qnfl.train(DATA, backend=backend, out="run", callback=pytest.fail)
    assert again.as_dict() == qnfl.load_result("run").as_dict() == result.as_dict()


def test_it_evaluates_both_networks_into_a_folder(name, backend):
    circuit = qnfl.train(DATA, initial_point=ANGLES, max_iterations=0)
    network = dqnn.train(*dqnn.unitary_example(2, qubits=1, seed=1)[0], (1, 1), seed=1)
    for out, run in {"circuit": circuit, "network": network}.items():
        measured = qnfl.evaluate(run, backend, out=out, seed=1)
        assert measured.loss == pytest.approx(run.loss, abs=4 * measured.stderr + BACKENDS[name][1])
        assert qnfl.evaluate(run, backend, out=out).as_dict() == measured.as_dict()
        assert measured.folder.name == out


def test_it_knows_itself_again_and_from_all_others(name):
    def identity(name):
        return resolve_backend(BACKENDS[name][0]()).identity

    assert [other for other in BACKENDS if identity(other) == identity(name)] == [name]
