"""`qnfl sweep`."""

from pathlib import Path

from qnfl_qiskit.cli.options import OutputOptions
from qnfl_qiskit.cli.output import confirmation, show


def sweep(
    study: Path,
    /,
    *,
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    backends: Path | None = None,
    max_qpu_seconds: float | None = None,
    yes: bool = False,
    output: OutputOptions = OutputOptions(),
) -> None:
    """Train at every point of a grid, and summarize the risks.

    Example: `qnfl sweep study.yaml --out results`

    Parameters
    ----------
    study
        A YAML file with lines such as `qubits: 3`, `rank: [1, 2, 4]` and `repetitions: 50`.
        Its other keys are structure, samples, amplitudes, layers, topology, backend, optimizer,
        overlap, shots, budget, tol, max_iterations, seed, target and grids.
    out
        The study's folder. The same command runs only what is missing there.
    workers
        Local worker processes; by default one for each core.
    scheduler
        The address of a Dask scheduler, whose workers are used instead.
    backends
        The file of backend entries, if not backends.yaml in the working folder.
    max_qpu_seconds
        The most time that the whole study may spend on real hardware (default 60).
    yes
        Spend that time without asking.
    """
    from qnfl_qiskit.studies import sweep as workflow

    result = workflow.sweep(
        study,
        out,
        workers=workers,
        scheduler=scheduler,
        backends=backends,
        max_qpu_seconds=max_qpu_seconds,
        confirm=confirmation(yes),
        progress=output.progress,
    )
    show(result, output.json)
