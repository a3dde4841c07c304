"""Train quantum neural networks on entangled data, and compare them with the no-free-lunch bounds.

Names load on first use, so that importing the package imports neither Qiskit nor numba.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = ("dqnn", "plots", "theory")
_HOMES = {
    "FidelityLoss": "training.fidelity_loss",
    "InputError": "support.errors",
    "Notice": "support.errors",
    "RunError": "support.errors",
    "StudyResult": "studies.result",
    "TrainingResult": "training.result",
    "TrainingSet": "data.training_set",
    "Waiting": "support.errors",
    "analyze": "analysis.analyze",
    "evaluate": "runs.evaluation",
    "list_backends": "backends.listing",
    "load_result": "runs.loading",
    "load_study": "studies.result",
    "prepare_state": "compiling.preparation",
    "random_target": "data.generators",
    "random_training_set": "data.generators",
    "read_target": "data.io.files",
    "refit": "runs.refitting",
    "reproduce": "papers.mandl",
    "reproduce_device": "papers.mandl_device",
    "risk": "theory",
    "shorten": "runs.shortening",
    "sweep": "studies.sweep",
    "train": "training.train",
    "u3_cnot_ansatz": "circuits.ansatz",
}
__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
