"""`qnfl sweep`."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import confirmation, show


@taking("backends", "max_qpu_seconds", "max_shots")
def sweep(
    study: Path,
    /,
    *,
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **given: Any,
) -> None:
    """Train at every point of a grid, and summarize the risks.

    Example: `qnfl sweep study.yaml --out results`

    Parameters
    ----------
    study
        A YAML file with lines such as `qubits: 3`, `rank: [1, 2, 4]` and `repetitions: 50`.
        Its other keys are the options of `qnfl train` that shape a result, and grids.
    out
        The study's folder. The same command runs only what is missing there.
    workers
        Local worker processes; by default one for each core, and none for a short study.
    scheduler
        The address of a Dask scheduler, whose workers are used instead.
    """
    from qnfl_qiskit.studies.sweep import sweep

    result = sweep(
        study,
        out,
        workers=workers,
        scheduler=scheduler,
        confirm=confirmation(yes),
        progress=output.progress,
        **given,
    )
    show(result, output.json)
