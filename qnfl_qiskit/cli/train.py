"""`qnfl train`."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import confirmation, show


@taking("data", "ansatz", "backend", "training")
def train(
    *,
    seed: int | None = None,
    out: Path | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **given: Any,
) -> None:
    """Train a circuit, and compare its risk with the lower bound.

    Example: `qnfl train --qubits 4 --rank 2 --samples 6 --seed 1 --out run`

    Parameters
    ----------
    seed
        Fixes the target, the data, the start and the shots; by default drawn and recorded.
    out
        A folder for the run. The same command on the same folder resumes it. On real
        hardware there always is one, by default under qnfl-runs.
    """
    from qnfl_qiskit.runs.from_options import train_from_options

    show(train_from_options(given, seed, out, confirmation(yes), output.progress), output.json)
