"""The trials of a study that train a circuit."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qnfl_qiskit.circuits.choice import choose_ansatz, require_parameters
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.registry import choose_method, choose_overlap, method_defaults
from qnfl_qiskit.options import DEFAULT_TOL, declared
from qnfl_qiskit.studies.learner import Learner
from qnfl_qiskit.support.seeds import stream
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.setup import CircuitSetup

_OF_RESULT = "expected_risk bound starts cnots bound_applies validation_loss floor least_risk"


class CircuitLearner(Learner):
    def defaults(self) -> Mapping[str, Any]:
        return method_defaults(self.keys, self.backend)

    def choices(
        self, data: Callable[[], TrainingSet], known_dimension: int | None, for_device: bool
    ) -> dict[str, Any]:
        keys, backend, problem = dict(self.keys), self.backend, _UndrawnProblem(data)
        known = data().known_dimension if known_dimension is None else known_dimension
        choice = choose_ansatz(keys["qubits"], known, keys, for_device)
        problem.ansatz, keys["layers"], keys["topology"], problem.wall = choice
        require_parameters(problem.ansatz)
        keys["overlap"] = choose_overlap(problem, backend, keys, to_train=True)
        method = choose_method(problem, backend, keys)
        if backend.takes_shots:
            loss = backend.loss(problem, keys)
            backend.check(loss.circuits)
            method.plan(loss)
        elif keys["tol"] is None:
            keys["tol"] = DEFAULT_TOL
        chosen = {key: keys[key] for key in ("layers", "topology", "overlap", "tol")}
        return chosen | {"optimizer": method.name}

    def setup(self, data: TrainingSet, held_out: Callable[[], TrainingSet | None]) -> CircuitSetup:
        names = [each.name for each in declared("ansatz", "backend", "training") if each.is_key]
        return CircuitSetup(
            data, {key: self.keys[key] for key in names} | {"validation": held_out()}
        )

    def measures(self, result: TrainingResult, with_gradient: bool) -> dict[str, Any]:
        report = result.report
        return {name: getattr(result, name) for name in _OF_RESULT.split()} | {
            "loss": float(result.loss),
            "loss_stderr": float(result.stderr),
            "noise_floor": float(result.noise_floor),
            "risk_deviation": report.risk_deviation,
            "known_dimension": report.known_dimension,
            "condition_number": report.condition_number and float(report.condition_number),
            "gradient_variance": self._gradient_variance(result) if with_gradient else None,
        }

    def _gradient_variance(self, result: TrainingResult) -> float:
        """The mean square of the loss's exact derivatives at the first start. Their mean is 0."""
        problem, rng = result.problem, stream(result.seed, "start")
        method = choose_method(problem, self.backend, self.keys)
        _, gradient = problem.exact().value_and_gradient(problem.start(method.start, rng))
        return float(np.mean(gradient**2))


class _UndrawnProblem(CircuitProblem):
    """Draws its data only if a method looks at them, as few do."""

    def __init__(self, draw: Callable[[], TrainingSet]) -> None:
        self._draw = draw

    @property
    def data(self) -> TrainingSet:  # type: ignore[override]
        return self._draw()

    def sampled(self, is_noisy: bool, options: Mapping[str, Any]) -> Any:
        return problem_type(self.data)(self.data, self.ansatz).sampled(is_noisy, options)
