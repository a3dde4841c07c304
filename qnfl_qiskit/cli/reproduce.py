"""`qnfl reproduce`."""

from pathlib import Path
from typing import Any, Literal

from qnfl_qiskit.cli.options import OutputOptions
from qnfl_qiskit.cli.output import show
from qnfl_qiskit.support.errors import InputError


def reproduce(
    paper: Literal["qnfl", "dqnn"] = "qnfl",
    /,
    *,
    out: Path,
    qubits: int | None = None,
    repetitions: int | None = None,
    optimizer: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    output: OutputOptions = OutputOptions(),
) -> None:
    """Run a paper's experiments, and draw its figures.

    Example: `qnfl reproduce --qubits 4 --repetitions 20 --out paper`

    Parameters
    ----------
    paper
        qnfl for the paper on entangled training data, dqnn for that on dissipative networks.
    out
        A folder for the trials, tables and figures. The same command runs only what is missing.
    qubits
        System qubits (default 6, as in the paper).
    repetitions
        Trials at each point (default 200, as in the paper).
    optimizer
        conditioned (default), lbfgs, or adam for the authors' protocol throughout.
    seed
        Fixes all targets and data; by default drawn and recorded.
    workers
        Local worker processes; by default one for each core.
    scheduler
        The address of a Dask scheduler, whose workers are used instead.
    """
    options: dict[str, Any] = {
        "qubits": qubits,
        "repetitions": repetitions,
        "optimizer": optimizer,
        "workers": workers,
        "scheduler": scheduler,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if paper == "qnfl":
        from qnfl_qiskit.papers import mandl

        show(mandl.reproduce(out, seed=seed, progress=output.progress, **given), output.json)
    elif given:
        raise InputError(f"--{next(iter(given))} is for the first paper only. Leave it out.")
    else:
        from qnfl_qiskit.papers.hiesmayr import reproduce_dqnn

        show(reproduce_dqnn(out, seed=seed, progress=output.progress), output.json)
