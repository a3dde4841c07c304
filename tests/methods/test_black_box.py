"""Training by randomized measurement, and the verdicts of `likelihood` against the true risk."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import RXGate
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, coherent_unitary_error

import qnfl_qiskit as qnfl
from qnfl_qiskit.training.setup import CircuitSetup
from tests.oracle import cnots, qiskit_loss
from tests.problems import heisenberg_ansatz, ising_step, problem, within_reach


def train(data, ansatz=None, backend="aer_shots", seed=1, **options):
    return qnfl.train(data, ansatz, backend, seed=seed, **{"overlap": "randomized", **options})


def products(ansatz, samples, seed=0):
    target = within_reach(ansatz, seed)
    return qnfl.random_training_set(target, samples, structure="product", seed=seed)


def over_rotating(share):
    noise = NoiseModel(basis_gates=["rz", "sx", "x", "cz"])
    for gate, angle in {"sx": np.pi / 2, "x": np.pi}.items():
        error = coherent_unitary_error(RXGate(share * angle).to_matrix())
        noise.add_all_qubit_quantum_error(error, gate)
    return AerSimulator(noise_model=noise)


def test_one_job_learns_a_unitary_near_the_limit_and_knows_its_error():
    results = [train(problem(3, 8, seed=seed), seed=seed) for seed in range(5)]
    assert {(each.jobs, each.converged, each.systematic_error) for each in results} == {
        (1, 1, None)
    }
    risk = np.mean([each.risk for each in results])
    assert 8 * 7 / 4 < risk * results[0].shots < 0.65 * 8**2
    assert np.mean([each.fit_error for each in results]) == pytest.approx(risk, rel=0.4)


def test_past_the_swap_tests_limit_it_is_the_default():
    def default(data, backend="aer_shots", ansatz=None):
        setup = CircuitSetup(data, {"backend": backend, "ansatz": ansatz})
        return setup.method.name, setup.options["overlap"]

    assert default(problem(4, 16)) == ("likelihood", "destructive-swap")
    assert default(problem(5, 32), "fake_fez") == ("likelihood", "randomized")
    assert default(problem(2, 4), "fake_manila") == ("likelihood", "randomized")
    assert default(products(ising_step(6), 3), ansatz=ising_step(6))[0] == "likelihood"


def test_a_small_ansatz_needs_shots_for_its_own_angles_alone():
    ansatz = ising_step(6)
    result = train(products(ansatz, 3), ansatz, "fake_fez", overlap=None, as_written=True)
    assert result.shots <= 320 * ansatz.num_parameters < 20 * result.data.geometry.unknowns
    assert result.converged
    assert result.risk < 0.01
    assert result.risk / 4 < result.fit_error < 0.01
    assert (result.preparation, result.cz) == ("the target's circuit", 10)
    assert len(result.counts.readings["output"].circuits) == 1


def test_with_too_few_shots_for_a_free_fit_it_searches_on_the_counts():
    ansatz = ising_step(7)
    result = train(products(ansatz, 3), ansatz, budget=1900)
    assert result.shots < 3 * result.data.geometry.unknowns
    assert result.converged
    assert result.risk < 0.03


def test_a_starved_budget_does_badly_and_says_so():
    results = [train(problem(3, 8, seed=seed), budget=80, seed=seed) for seed in range(4)]
    assert np.mean([each.risk for each in results]) > 0.4
    assert not any(each.converged for each in results)


def test_with_too_few_samples_it_stays_on_the_bound():
    results = [train(problem(2, 2, seed=seed), seed=seed, budget=1500) for seed in range(40)]
    risks = [each.risk for each in results]
    margin = 3.5 * np.std(risks) / np.sqrt(len(risks))
    assert np.mean(risks) == pytest.approx(results[0].expected_risk, abs=margin)
    assert max(qiskit_loss(each.data, each.circuit) for each in results[:8]) < 0.02


@pytest.mark.parametrize("overlap", ["randomized", "destructive-swap"])
def test_a_good_run_has_converged_at_a_huge_budget_too(overlap):
    result = train(problem(), backend="fake_fez", overlap=overlap, budget=600_000)
    assert result.risk < 5e-4
    assert (result.converged, result.remarks) == (True, [])


def test_one_sample_that_distant_angles_fit_too_is_not_convergence():
    ansatz = QuantumCircuit(4)
    for qubit, angle in enumerate(ParameterVector("first", 4)):
        ansatz.ry(angle, qubit)
    ansatz.compose(ising_step(4), inplace=True)
    results = [
        train(products(ansatz, 1, seed), ansatz, budget=20_000, seed=seed) for seed in range(5)
    ]
    wrong = [each for each in results if each.risk > 0.1]
    assert wrong
    assert not any(each.converged for each in wrong)
    assert train(products(ansatz, 3), ansatz).converged


def test_an_ansatz_that_misses_the_target_has_not_converged():
    data = products(heisenberg_ansatz(3, 1), 3)
    result = train(data, ising_step(3))
    assert result.risk > 0.05
    assert not result.converged
    assert "refit" in result.remarks[0]


@pytest.mark.parametrize(("share", "is_own"), [(0.02, False), (0.1, False), (0.06, True)])
def test_the_control_tells_the_error_of_over_rotations(share, is_own):
    ansatz = ising_step(3) if is_own else None
    data = products(ansatz, 3) if is_own else problem()
    result = train(data, ansatz, over_rotating(share), budget=60_000, as_written=is_own)
    assert result.fit_error < result.risk / 3 < result.systematic_error < 3 * result.risk
    assert result.converged == (result.risk < 0.03)
    assert "device's own errors" in result.remarks[0]


@pytest.mark.parametrize(("overlap", "seed"), [("randomized", 6), ("destructive-swap", 0)])
def test_an_error_in_few_angles_is_told_where_the_controls_fits_miss_it(overlap, seed):
    ansatz, device = heisenberg_ansatz(3, 1), over_rotating(0.04)
    options = {"budget": 60_000, "as_written": True, "overlap": overlap}
    result = train(products(ansatz, 3, seed), ansatz, device, seed + 1, **options)
    assert result.fit_error < result.risk / 3 < result.systematic_error < 3 * result.risk


def test_as_written_runs_the_targets_gates_where_a_shorter_circuit_would_do():
    target = QuantumCircuit(2)
    for angle in (0.3, 0.5, 0.7, 1.1, 0.2):
        target.rzz(angle, 0, 1)
        target.rx(angle, 1)
    data = qnfl.random_training_set(target, 1, 4, amplitudes="equal", seed=1)
    short, written = (train(data, backend="fake_fez", as_written=flag) for flag in (False, True))
    assert (short.preparation, written.preparation) == ("state preparation", "the target's circuit")
    assert short.cz <= 2 + 3 < 2 + 10 == written.cz
    assert {cnots(circuit) for circuit, _ in written.counts} == {12}
    assert written.risk < 0.01


def test_as_written_needs_a_circuit_and_other_optimizers_are_refused():
    with pytest.raises(ValueError, match="Give the target as a circuit"):
        train(problem(), as_written=True)
    with pytest.raises(ValueError, match="spsa takes a job for each step"):
        train(problem(), optimizer="spsa")


@pytest.mark.parametrize(
    ("design", "budget", "warning"),
    [
        ({}, None, None),
        ({}, 200, "needs a budget"),
        ({"amplitudes": [1, 1, 0.03, 0.03]}, None, "unev"),
    ],
)
def test_the_plan_foresees_the_error_before_any_spending(design, budget, warning, ibm, tmp_path):
    data, quotes = problem(**design), []
    with pytest.raises(ValueError, match="not confirmed"):
        train(data, backend="ibm", budget=budget, out=tmp_path, confirm=quotes.append)
    (quote,) = quotes
    assert not ibm.jobs
    assert (quote.qubits, quote.expected_risk, quote.preparation) == (4, 0, "state preparation")
    assert (warning in quote.warnings[0]) if warning else not quote.warnings
    risk = np.mean([train(data, budget=quote.shots, seed=seed).risk for seed in range(5)])
    assert risk / 5 < quote.expected_error < 5 * risk


def test_a_study_takes_the_overlap_and_counts_untrusted_trials_as_unconverged(tmp_path, inline):
    study = {"qubits": 2, "rank": 4, "amplitudes": "equal", "backend": "aer_shots", "seed": 1}
    study |= {"overlap": "randomized", "budget": [60, 4000], "repetitions": 2}
    trials = qnfl.sweep(study, tmp_path, workers=1, progress=False).trials()
    assert {(row["budget"], row["jobs"], bool(row["converged"])) for row in trials} == {
        (60, 1, False),
        (4000, 1, True),
    }


def test_a_short_control_seldom_accuses_a_device_whose_noise_is_random():
    sets = (problem(2, 2, 2, seed, structure="varying-rank") for seed in range(12))
    results = [train(data, backend="fake_fez", overlap=None, seed=1) for data in sets]
    assert not any("device's own" in remark for each in results for remark in each.remarks)


def test_the_fit_error_holds_at_a_very_large_budget_with_uneven_amplitudes():
    sets = (problem(1, 2, 1, seed, amplitudes=[0.95, 0.3]) for seed in range(4))
    runs = [train(data, overlap="destructive-swap", budget=10**8, seed=1) for data in sets]
    assert np.mean([run.risk / run.fit_error for run in runs]) < 4


def test_no_shots_are_spent_on_outputs_of_pure_noise():
    with pytest.raises(qnfl.InputError, match="pure noise"):
        qnfl.train(problem(1, 2, 1, 0).with_noise(1), backend="aer_shots")
