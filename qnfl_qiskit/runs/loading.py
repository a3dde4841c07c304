"""Open a saved run of any kind."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.storage.folders import open_folder
from qnfl_qiskit.support.errors import InputError


def load_result(folder: str | Path) -> Any:
    """Return the `TrainingResult`, or the dissipative network's `Fit`, saved in a run folder."""
    manifest = open_folder(folder)
    if manifest.kind == "training":
        from qnfl_qiskit.training.run_folder import load_training

        return load_training(manifest)
    if manifest.kind == "shortening":
        from qnfl_qiskit.runs.short_result import load_short

        return load_short(manifest)
    if manifest.kind == "dqnn":
        from qnfl_qiskit.dqnn import load_fit

        return load_fit(folder)
    raise InputError(
        f"{folder} holds a {manifest.kind}, not a trained circuit. Give a run's folder."
        + " In Python, load_study opens a study." * (manifest.kind == "study")
    )
