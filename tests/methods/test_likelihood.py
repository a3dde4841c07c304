import numpy as np
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import InstructionProperties

import qnfl_qiskit as qnfl
from qnfl_qiskit.optimize.monitor import State
from qnfl_qiskit.training.setup import CircuitSetup
from tests.backends.circuits import opened
from tests.oracle import qiskit_loss
from tests.problems import problem


def train(data, backend="aer_shots", seed=1, **options):
    return qnfl.train(data, backend=backend, seed=seed, **options)


@pytest.mark.parametrize(
    ("qubits", "rank", "samples", "backend", "shots"),
    [
        (2, 4, 1, "aer_shots", 3000),
        (2, 4, 1, "fake_fez", 5000),
        (2, 1, 8, "aer_shots", 8000),
        (3, 8, 1, "aer_shots", 15000),
    ],
)
def test_the_defaults_learn_a_unitary_in_two_jobs(qubits, rank, samples, backend, shots):
    for seed in range(3):
        result = train(problem(qubits, rank, samples, seed), backend, seed)
        assert (result.optimizer, result.jobs) == ("likelihood", 2)
        assert result.shots <= shots
        assert result.risk < 0.01
        assert result.fit_error < 0.01
        assert result.loss == pytest.approx(result.noise_floor, abs=5 * result.stderr)
        assert (result.noise_floor > 0.05) == (backend == "fake_fez")


@pytest.mark.parametrize(("overlap", "jobs"), [("compute-uncompute", 3), ("ancilla-swap", 7)])
def test_it_learns_from_passes_and_fails_too(overlap, jobs):
    result = train(problem(), overlap=overlap)
    assert result.risk < 0.02
    assert (result.jobs, len(result.history)) == (jobs, jobs)


def test_it_reads_neither_the_outputs_nor_the_target():
    def angles(hide):
        data = problem(rank=2, samples=2)
        setup = CircuitSetup(data, {"backend": "aer_shots", "layers": 5})
        loss = setup.objective()
        with opened("aer_shots", seed=1) as runner:
            assert runner.compiled(loss.circuits)
            if hide:
                data.output_matrices = data.target = None
                for pair in loss.pairs:
                    pair.output_matrix[:] = 0
                    pair.output_circuit.clear()
            monitor = setup.method.monitor(loss, State(np.arange(30.0)), None, False)
            with monitor:
                runner.serve(lambda: setup.method.run(loss, monitor, np.random.default_rng(1)))
        assert monitor.history
        return monitor.latest

    np.testing.assert_array_equal(angles(hide=True), angles(hide=False))


@pytest.mark.parametrize(
    "design",
    [{"rank": 2}, {"rank": 2, "samples": 2, "structure": "orthogonal"}],
    ids=["half the space", "two clusters"],
)
def test_where_the_data_fix_nothing_the_fit_does_not_lean_to_the_target(design):
    results = [train(problem(seed=seed, **design), seed=seed, budget=1500) for seed in range(60)]
    risks = [result.risk for result in results]
    margin = 3.5 * np.std(risks) / np.sqrt(len(risks))
    assert np.mean(risks) == pytest.approx(results[0].expected_risk, abs=margin)
    assert max(qiskit_loss(result.data, result.circuit) for result in results[:10]) < 0.02


def test_too_few_shots_are_said_to_be():
    result = train(problem(), budget=120)
    assert result.fit_error > 0.03
    assert "too few to trust" in " ".join(result.remarks)
    assert "too few to trust" not in " ".join(train(problem()).remarks)


def test_a_loss_at_the_floor_is_not_convergence_where_weak_directions_are_unlearned():
    data = problem(amplitudes=[1, 1, 0.01, 0.01])
    result = train(data)
    assert qiskit_loss(data, result.circuit) < 0.02
    assert result.risk > 0.1
    assert not result.converged


def test_a_device_that_returns_noise_does_not_converge():
    device = GenericBackendV2(4, coupling_map=[[0, 1], [1, 2], [2, 3]], seed=1)
    for edge in list(device.target["cx"]):
        device.target.update_instruction_properties("cx", edge, InstructionProperties(1e-7, 0.4))
    result = train(problem(rank=1), device)
    assert result.loss == pytest.approx(result.noise_floor, abs=0.15)
    assert not result.converged
    assert "pure noise" in result.remarks[0]


def test_a_shallow_ansatz_ends_near_the_minimum_of_the_loss_and_says_so():
    data = problem(amplitudes=[0.8, 0.5, 0.3, 0.1])
    best = min(qnfl.train(data, layers=1, seed=seed).loss for seed in range(5))
    result = train(data, layers=1)
    assert qiskit_loss(data, result.circuit) == pytest.approx(best, abs=0.01)
    assert result.loss == pytest.approx(best, abs=4 * result.stderr)
    assert not result.converged
    assert "more layers" in result.remarks[0]


def test_past_its_size_limit_it_is_refused_or_gives_way_to_spsa():
    data, options = problem(qubits=4, rank=4), {"overlap": "compute-uncompute", "shots": 8}
    with pytest.raises(ValueError, match=r"fix 111 real numbers.*at most 63"):
        train(data, optimizer="likelihood", **options)
    with pytest.warns(qnfl.Notice, match="spsa is used"):
        assert train(data, max_iterations=1, **options).optimizer == "spsa"


def test_a_seed_repeats_the_run_and_a_folder_keeps_it(tmp_path):
    first = train(problem(), out=tmp_path)
    assert train(problem()).parameters.tolist() == first.parameters.tolist()
    assert qnfl.load_result(tmp_path).as_dict() == first.as_dict()
    with pytest.raises(ValueError, match="budget is None there and 2000 here"):
        train(problem(), out=tmp_path, budget=2000)
