"""Open a saved run of either kind."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.storage.folders import open_folder
from qnfl_qiskit.support.errors import InputError


def load_result(folder: str | Path) -> Any:
    """Return the `TrainingResult`, or the dissipative network's `Fit`, saved in a run folder."""
    work = open_folder(folder)
    if work.kind == "training":
        from qnfl_qiskit.training.run_folder import load_training

        return load_training(work)
    if work.kind == "dqnn":
        from qnfl_qiskit.dqnn import load_fit

        return load_fit(work)
    raise InputError(
        f"{work.path} holds a {work.kind}, not a trained circuit. Give a run's folder."
    )
