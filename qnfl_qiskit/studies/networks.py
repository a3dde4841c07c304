"""The trials of a study that train a dissipative network: those of points with `widths`."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.dqnn.result import Fit
from qnfl_qiskit.dqnn.setup import NetworkSetup

IGNORED_KEYS = ("layers", "topology", "ansatz", "initial_circuit", "restarts")

_PASSED_ON = ("overlap", "shots", "budget", "tol", "max_iterations", "as_written")


def network_setup(data: TrainingSet, point: Mapping[str, Any], backend: Backend) -> NetworkSetup:
    given = {key: point[key] for key in _PASSED_ON} | {"backend": backend}
    optimizer = point["optimizer"] or "lbfgs"
    return NetworkSetup(data, None, given, widths=point["widths"], optimizer=optimizer)


def network_defaults(point: Mapping[str, Any], backend: Backend) -> Mapping[str, Any]:
    if backend.takes_shots or point["optimizer"] not in METHODS:
        return {}
    return METHODS[point["optimizer"]][0](point).defaults


def network_measures(fit: Fit) -> dict[str, Any]:
    """The figures of theory speak of unitaries, so they are left out."""
    return {
        "loss": fit.loss,
        "loss_stderr": 0.0,
        "noise_floor": 0.0,
        "starts": 1,
        "cnots": _cnots(fit.network.widths),
        "bound_applies": False,
        "floor": fit.ceiling and 1 - fit.ceiling,
        "choi_distance": fit.distance,
    }


@cache
def _cnots(widths: tuple[int, ...]) -> int | None:
    """All but special networks have as many, and a synthesis takes longer than a training."""
    return Network.random(widths, seed=0).cnots
