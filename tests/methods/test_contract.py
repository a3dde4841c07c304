"""What every training method must do."""

from functools import partial

import numpy as np
import pytest
from qiskit_machine_learning.optimizers import COBYLA

import qnfl_qiskit as qnfl
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.requests import Request, requests_of
from qnfl_qiskit.methods.registry import METHODS
from qnfl_qiskit.optimize.monitor import State
from qnfl_qiskit.training.setup import CircuitSetup
from tests.backends.circuits import opened
from tests.oracle import qiskit_loss
from tests.problems import problem

DATA = problem(qubits=1, rank=2, seed=3)
CASES = [
    pytest.param({"optimizer": method.name, "backend": backend}, id=f"{method.name}-{backend}")
    for method in METHODS
    for backend in ("exact", "aer_shots")
    if method.runs_on(resolve_backend(backend))
] + [
    pytest.param({"optimizer": COBYLA(80), "backend": backend}, id=f"object-{backend}")
    for backend in ("exact", "aer_shots")
]
each_method = pytest.mark.parametrize("case", CASES)
each_measured = pytest.mark.parametrize("case", [c for c in CASES if c.id.endswith("shots")])


@each_method
def test_it_learns_and_reports_the_loss_of_its_angles(case):
    steps = []
    limit = {"max_iterations": 200} if case["backend"] == "exact" else {}
    result = qnfl.train(DATA, seed=1, callback=steps.append, **case, **limit)
    truth = qiskit_loss(DATA, result.circuit)
    assert truth < 0.03
    assert result.loss == pytest.approx(truth, abs=4 * result.stderr + 1e-9)
    assert [(step.step, step.loss) for step in steps] == list(enumerate(result.history))


@each_method
def test_the_seed_fixes_the_run_and_the_target_plays_no_part(case):
    blind = qnfl.TrainingSet(DATA.inputs, DATA.outputs, 1)
    runs = [(DATA, 1), (blind.with_target(np.eye(2)), 1), (DATA, 2)]
    first, same, other = (
        qnfl.train(d, seed=s, max_iterations=3, **case).parameters for d, s in runs
    )
    np.testing.assert_allclose(first, same, atol=1e-9)
    assert not np.allclose(first, other)


@each_method
def test_no_steps_leave_the_start_as_it_is(case):
    result = qnfl.train(DATA, max_iterations=0, initial_point=[0.1, 0.2, 0.3], **case)
    assert (result.parameters.tolist(), result.jobs <= 1) == ([0.1, 0.2, 0.3], True)


@each_method
def test_a_callback_stops_it_and_the_folder_goes_on(case, tmp_path):
    train = partial(qnfl.train, DATA, seed=1, max_iterations=5, out=tmp_path, **case)
    assert train(callback=lambda step: True).stop_reason == "callback"
    assert len(train().history) > 1


@each_measured
def test_it_keeps_to_a_plan_that_needs_no_runner(case):
    options = {**case, "budget": 2000}
    setup = CircuitSetup(DATA, options)
    plan, result = setup.method.plan(setup.objective()), qnfl.train(DATA, seed=1, **options)
    assert result.jobs <= plan.jobs
    assert result.shots <= plan.shots <= 2000


@each_measured
def test_it_only_asks_so_that_two_trainings_can_wait_side_by_side(case):
    def training(seed):
        setup = CircuitSetup(problem(qubits=1, rank=2, seed=seed), {**case, "max_iterations": 3})
        loss, ends = setup.objective(), []
        monitor = setup.method.monitor(loss, State(np.ones(3)), None, False)

        def run():
            with monitor:
                setup.method.run(loss, monitor, np.random.default_rng(seed))
            ends.append(setup.method.conclude(loss, monitor).history)

        runner, requests, answer = opened("aer_shots", seed), requests_of(run), None
        while not ends:
            try:
                request = requests.send(answer)
            except StopIteration:
                break
            yield isinstance(request, Request)
            answer = runner.answer(request)
        yield ends[0]

    in_turn = list(zip(training(1), training(2), strict=True))
    assert in_turn[0] == (True, True)
    assert in_turn[-1] == (list(training(1))[-1], list(training(2))[-1])
