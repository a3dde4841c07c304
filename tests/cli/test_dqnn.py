import numpy as np
import pytest
from qiskit.quantum_info import Kraus, random_quantum_channel

import qnfl_qiskit as qnfl
from qnfl_qiskit import dqnn
from tests.backends.stand_in import ibm  # noqa: F401
from tests.cli.invoke import invoke, invoke_json


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_default_is_the_papers_first_example():
    result = invoke_json("dqnn", "--seed", 1)
    training, validation = dqnn.unitary_example(seed=1)
    fit = dqnn.train(*training, validation=validation, seed=1)
    assert {**result, "seconds": 0} == {**fit.as_dict(), "seconds": 0}
    assert (result["widths"], result["converged"]) == ([2, 2, 2], True)


def test_the_second_example_is_shown_beside_the_constant():
    status, stdout, _ = invoke(
        "dqnn", "--example", "properties", "--max-iterations", 30, "--seed", 1
    )
    assert status == 0
    assert "NOT converged" in stdout
    assert stdout.count("(constant output: 0.9") == 2
    options = ["--copies", 2, "--mixed", "--tol", 0.5, "--seed", 1]
    two = invoke_json("dqnn", "--example", "Properties", *options)
    assert two["widths"] == [4, 2, 2]


def test_own_pairs_from_files():
    training, validation = dqnn.unitary_example(qubits=1, seed=2)
    np.savez_compressed("pairs.npz", Inputs=training.inputs.round(3), outputs=training.outputs)
    matrices = [np.outer(state, state.conj()) for state in validation.inputs]
    np.savez("fresh.npz", inputs=matrices, outputs=validation.outputs)
    result = invoke_json("dqnn", "--data", "pairs.npz", "--validation", "fresh.npz", "--seed", 1)
    assert (result["widths"], result["converged"]) == ([1, 1, 1], True)
    assert result["validation_cost"] > 0.9999


def test_a_channel_from_a_file_and_from_a_saved_training_set():
    channel = Kraus(random_quantum_channel(2, seed=1))
    np.save("channel.npy", channel.data)
    qnfl.random_training_set(channel, 1, rank=2, seed=1).save("pairs.npz")
    for source in ((), ("--data", "pairs.npz")):
        result = invoke_json("dqnn", "--target", "channel.npy", *source, "--seed", 1)
        assert (result["widths"], result["converged"]) == ([1, 2, 1], True)
        assert result["distance"] < 1e-3


def test_a_run_without_a_seed_is_found_again_evaluated_and_drawn(tmp_path):
    command = ("dqnn", "--widths", "1-1", "--pairs", 3, "--uncertainty", "--out", "net")
    first = invoke_json(*command)
    assert invoke_json(*command) == first
    measured = invoke_json("evaluate", "net", "--backend", "aer_statevector")
    assert measured["cost"] == pytest.approx(first["cost"], abs=1e-9)
    assert measured["baseline"] == first["baseline"]
    assert invoke("plot", "net")[0] == 0
    assert {path.name for path in tmp_path.glob("net/*.png")} == {"cost.png", "uncertainty.png"}


def test_measuring_on_an_entry_of_the_backends_file(tmp_path):
    (tmp_path / "backends.yaml").write_text("mine:\n  type: aer_shots\n")
    arguments = ("dqnn", "--backend", "mine", "--shots", 500, "--max-iterations", 5, "--seed", 1)
    result = invoke_json(*arguments)
    measured = result["measured"]
    assert (measured["backend"], measured["shots"]) == ("mine", 5000)
    assert measured["cost"] == pytest.approx(result["cost"], abs=4 * measured["stderr"])
    assert "The loss on mine is" in invoke(*arguments)[1]


def test_the_stand_in_is_paid_once_and_only_within_the_cap(ibm):  # noqa: F811
    command = ("dqnn", "--widths", "1-1", "--pairs", 3, "--backend", "ibm", "--yes")
    assert invoke(*command, "--max-qpu-seconds", 0.1)[0] == 2
    assert not ibm.paid_jobs
    first = invoke_json(*command)
    assert first["measured"]["cost"] == pytest.approx(first["cost"], abs=0.01)
    assert invoke_json(*command) == first
    assert len(ibm.paid_jobs) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--widths 2-9-2", "at most 6"),
        ("--widths 3-2", "start and end alike"),
        ("--copies 2", "--copies does not go with --example unitary"),
        ("--data bad.npz --pairs 3", "--pairs does not go with --data"),
        ("--validation bad.npz", "Use it with --data"),
        ("--data none.npz", "no such file"),
        ("--data keys.npz", "keys.npz must hold"),
        ("--data bad.npz", "bad.npz: inputs[0] has norm 2"),
        ("--example unitry", "Did you mean 'unitary'"),
        ("--shots 100", "--shots needs --backend"),
        ("--budget 100", "--budget needs --train-on"),
        ("--train-on aer_shots --backend aer_shots", "leave --backend out"),
        ("--backend nowhere", "nowhere"),
        ("--backend aer_shots --overlap swap", "Unknown overlap"),
    ],
)
def test_bad_input(arguments, cause, tmp_path):
    np.savez("keys.npz", x=[[1, 0]])
    np.savez("bad.npz", inputs=[[2, 0]], outputs=[[1, 0]])
    status, stdout, stderr = invoke("dqnn", *arguments.split(), "--out", "net")
    assert (status, stdout) == (2, "")
    assert cause in stderr
    assert not (tmp_path / "net").exists()
