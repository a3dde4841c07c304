"""The trials of a study that train a dissipative network: those of points with `widths`."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.dqnn.setup import NetworkSetup
from qnfl_qiskit.studies.learner import Learner

_PASSED_ON = ("backend", "overlap", "shots", "budget", "tol", "max_iterations", "as_written")


class NetworkLearner(Learner):
    def defaults(self) -> Mapping[str, Any]:
        method = METHODS.get(self.keys["optimizer"])
        return {} if self.backend.takes_shots or method is None else method(self.keys).defaults

    def choices(
        self, data: Callable[[], TrainingSet], known_dimension: int | None, for_device: bool
    ) -> dict[str, Any]:
        setup = self.setup(data(), lambda: None)
        if (plan := setup.method.plan(setup.loss)) is not None:
            self.backend.check(plan.circuits)
        key = "overlap" if self.backend.takes_shots else "tol"
        return {key: setup.options[key], "optimizer": setup.method.name}

    def setup(self, data: TrainingSet, held_out: Callable[[], TrainingSet | None]) -> NetworkSetup:
        given = {key: self.keys[key] for key in _PASSED_ON}
        optimizer = self.keys["optimizer"] or "lbfgs"
        return NetworkSetup(data, None, given, widths=self.keys["widths"], optimizer=optimizer)

    def measures(self, result: Fit, with_gradient: bool) -> dict[str, Any]:
        """The figures of theory speak of unitaries, so they are left out."""
        return {
            "loss": result.loss,
            "loss_stderr": 0.0,
            "noise_floor": 0.0,
            "starts": 1,
            "cnots": _cnots(result.network.widths),
            "bound_applies": False,
            "floor": result.ceiling and 1 - result.ceiling,
            "choi_distance": result.distance,
        }


@cache
def _cnots(widths: tuple[int, ...]) -> int | None:
    """All but special networks have as many, and a synthesis takes longer than a training."""
    return Network.random(widths, seed=0).cnots
