import numpy as np
import pytest
from qiskit.quantum_info import (
    PTM,
    Chi,
    Choi,
    DensityMatrix,
    Kraus,
    Operator,
    Pauli,
    Stinespring,
    SuperOp,
    average_gate_fidelity,
    random_quantum_channel,
    random_statevector,
    random_unitary,
)
from qiskit_aer.noise import amplitude_damping_error

import qnfl_qiskit as qnfl
from qnfl_qiskit import theory
from qnfl_qiskit.channels import applied_to, as_kraus, choi_matrix
from tests.problems import densities, leaky_channel


@pytest.mark.parametrize("form", [Choi, SuperOp, Kraus, Stinespring, Chi, PTM])
def test_every_form_of_a_channel_gives_the_same_operators(form):
    channel = random_quantum_channel(4, rank=3, seed=1)
    operators = as_kraus(form(channel))
    assert choi_matrix(operators) == pytest.approx(Choi(channel).data, abs=1e-12)


def test_an_error_of_aer_is_a_channel():
    (output,) = qnfl.TrainingSet.from_target(amplitude_damping_error(0.3), [[0, 1]]).outputs
    assert output.data == pytest.approx(np.diag([0.3, 0.7]))


@pytest.mark.parametrize("outputs", [2, 4, 8])
def test_a_channel_acts_on_the_first_qubits(outputs):
    channel = Kraus(random_quantum_channel(4, outputs, seed=2))
    widened = channel.expand(Kraus(np.eye(2)))
    for states in (densities(2, 3, 1), np.array([random_statevector(8, seed=1).data])):
        wanted = [DensityMatrix(state).evolve(widened).data for state in states]
        assert applied_to(as_kraus(channel), states) == pytest.approx(np.array(wanted), abs=1e-12)


def test_a_channel_that_is_a_unitary_keeps_pure_states_pure():
    unitary = random_unitary(4, seed=1)
    data = qnfl.random_training_set(Choi(unitary), 2, seed=1)
    assert data.output_matrices.shape == (2, 4, 1)
    assert qnfl.risk(data.target, unitary) < 1e-12


def test_the_risk_against_a_channel_is_qiskits_average_infidelity():
    channel, unitary = leaky_channel(2, 1), random_unitary(4, seed=5)
    assert qnfl.risk(channel, unitary) == pytest.approx(1 - average_gate_fidelity(channel, unitary))


@pytest.mark.parametrize("seed", range(4))
def test_the_least_risk_on_one_qubit_has_a_closed_form(seed):
    """There a unitary is a real unit vector in the basis 1, iX, iY, iZ."""
    channel = random_quantum_channel(2, seed=seed)
    basis = [np.eye(2), *(1j * Pauli(label).to_matrix() for label in "XYZ")]
    traces = np.array([[np.vdot(each, one) for one in basis] for each in Kraus(channel).data])
    best = np.linalg.eigvalsh((traces.conj().T @ traces).real)[-1]
    assert theory.least_risk(channel) == pytest.approx(1 - (2 + best) / 6, abs=1e-9)


def test_the_least_risk_of_a_pauli_channel_is_that_of_its_likeliest_pauli():
    shares, turn = {"II": 0.2, "XZ": 0.45, "YY": 0.35}, random_unitary(4, seed=1)
    operators = [
        share**0.5 * Operator(Pauli(name)).dot(turn).data for name, share in shares.items()
    ]
    assert theory.least_risk(Kraus(operators)) == pytest.approx(0.8 * 0.55)


def test_rounded_operators_from_a_file_are_mended(tmp_path):
    channel = Kraus(random_quantum_channel(2, seed=1))
    np.save(tmp_path / "channel.npy", np.round(channel.data, 4))
    with pytest.warns(qnfl.Notice, match="nearest channel"):
        mended = Kraus(list(qnfl.read_target(tmp_path / "channel.npy")))
    assert mended.is_cptp(atol=1e-12)
    assert Choi(mended).data == pytest.approx(Choi(channel).data, abs=1e-3)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (Choi(np.eye(4)[[0, 2, 1, 3]]), "not completely positive"),
        (Kraus([np.diag([1, 0.5])]), "does not preserve the trace"),
        (np.zeros((0, 2, 2)), "does not preserve the trace"),
        (random_quantum_channel(3, seed=1), "power of two"),
        (Kraus([np.eye(128)]), "limit is 6"),
    ],
)
def test_maps_that_are_no_channels_on_qubits(target, cause):
    with pytest.raises(qnfl.InputError, match=cause):
        qnfl.random_training_set(target, 1)
