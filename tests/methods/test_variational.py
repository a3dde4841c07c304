import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer import AerSimulator
from qiskit_machine_learning.optimizers import ADAM, COBYLA, NFT, SPSA
from qiskit_machine_learning.utils import algorithm_globals

import qnfl_qiskit as qnfl
from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS
from tests.oracle import qiskit_loss
from tests.problems import problem

NAMES = ["likelihood", "spsa", "nft", "adam"]
OBJECTS = [SPSA(60), COBYLA(60), NFT(12), ADAM(60, lr=0.1)]
ONE_QUBIT = problem(qubits=1, rank=2)


def name(optimizer):
    return optimizer if isinstance(optimizer, str) else type(optimizer).__name__


def train(optimizer, data=ONE_QUBIT, backend="aer_shots", **options):
    return qnfl.train(data, backend=backend, optimizer=optimizer, seed=1, **options)


class CountingSimulator(AerSimulator):
    executed = 0

    def run(self, *arguments, **options):
        job = super().run(*arguments, **options)
        self.executed += sum(experiment.shots for experiment in job.result().results)
        return job


@pytest.mark.parametrize("optimizer", NAMES + OBJECTS, ids=name)
def test_every_optimizer_learns_and_reports_a_measurement_and_true_counts(optimizer):
    steps, simulator = [], CountingSimulator()
    result = train(optimizer, backend=simulator, callback=steps.append)
    exact = qiskit_loss(ONE_QUBIT, result.circuit)
    assert exact < 0.03
    assert result.loss == pytest.approx(exact, abs=4 * result.stderr)
    assert result.shots == simulator.executed
    assert [step.step for step in steps] == list(range(len(result.history)))
    assert [step.loss for step in steps] == result.history
    assert (steps[-1].loss, steps[-1].angles.tolist()) == (result.loss, result.parameters.tolist())


@pytest.mark.parametrize("optimizer", ["spsa", "nft", "adam"])
def test_a_step_is_one_job_and_one_more_measures_the_result(optimizer):
    result = train(optimizer, problem(rank=1, samples=2), layers=1, max_iterations=4, shots=16)
    assert (result.jobs, len(result.history), result.stop_reason) == (5, 5, "max_iterations")


@pytest.mark.parametrize("optimizer", NAMES + OBJECTS, ids=name)
def test_a_budget_is_kept_or_refused_with_the_budget_that_would_do(optimizer):
    rng = np.random.default_rng(2)
    for budget in (3, 90, int(rng.integers(200, 900))):
        data = problem(qubits=1, rank=1, samples=int(rng.integers(1, 4)))
        options = {
            "overlap": rng.choice(list(OVERLAP_TESTS)).item(),
            "shots": [None, 25][rng.integers(2)],
        }
        try:
            result = train(optimizer, data, budget=budget, **options)
        except qnfl.InputError as error:
            budget = int(str(error).split("at least ")[1].split()[0].replace(",", ""))
            result = train(optimizer, data, budget=budget, **options)
        assert 0 < result.shots <= budget


@pytest.mark.parametrize("optimizer", [*NAMES, COBYLA()], ids=name)
def test_a_callback_stops_the_run_at_the_angles_it_saw(optimizer):
    seen = []
    result = train(
        optimizer,
        overlap="compute-uncompute",
        callback=lambda step: seen.append(step.angles) or step.step == 1,
    )
    assert (result.stop_reason, len(result.history), result.jobs) == ("callback", 2, 3)
    np.testing.assert_array_equal(result.parameters, seen[-1])


def test_after_ctrl_c_the_same_call_gives_the_unbroken_run(tmp_path):
    def interrupt(step):
        if step.step == 3:
            raise KeyboardInterrupt

    cut = train("nft", out=tmp_path, callback=interrupt)
    assert cut.stop_reason == "interrupted"
    assert train("nft", out=tmp_path).history == train("nft").history


class Renamed(NFT):
    pass


@pytest.mark.parametrize("optimizer", ["nft", NFT(), Renamed()], ids=name)
def test_nft_refuses_an_ansatz_on_which_its_formula_is_wrong(optimizer):
    ansatz = QuantumCircuit(2)
    ansatz.crx(Parameter("a"), 0, 1)
    with pytest.raises(ValueError, match="nft needs"):
        train(optimizer, problem(), ansatz=ansatz)


def test_spsa_is_repeatable_and_leaves_the_librarys_generator_alone():
    state = algorithm_globals.random.bit_generator.state
    first, second = (train("spsa", max_iterations=5).history for _ in range(2))
    assert first == second
    assert algorithm_globals.random.bit_generator.state == state
