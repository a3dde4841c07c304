"""`qnfl evaluate`."""

from pathlib import Path

from qnfl_qiskit.cli.options import BackendOptions, OutputOptions
from qnfl_qiskit.cli.output import confirmation, show
from qnfl_qiskit.support.errors import InputError


def evaluate(
    run: Path,
    /,
    *,
    where: BackendOptions = BackendOptions(),
    again: bool = False,
    seed: int | None = None,
    out: Path | None = None,
    output: OutputOptions = OutputOptions(),
) -> None:
    """Measure a saved run's loss on another backend, in one job.

    Example: `qnfl evaluate run --backend fake_fez`

    Parameters
    ----------
    run
        The folder of `qnfl train` or `qnfl dqnn`. For a device, train with --for-device.
    again
        Measure anew. Without it, the same command re-attaches to its job or shows its result.
    seed
        Fixes a simulator's shot noise; by default drawn and recorded.
    out
        A folder for the measurement; by default one under RUN/evaluations.
    """
    if where.backend is None:
        raise InputError("Say where to measure: give --backend, such as fake_fez or ibm.")
    from qnfl_qiskit.runs.evaluation import evaluate

    evaluation = evaluate(
        run,
        where.backend,
        backends=where.backends,
        overlap=where.overlap,
        shots=where.shots,
        max_qpu_seconds=where.max_qpu_seconds,
        confirm=confirmation(where.yes),
        again=again,
        seed=seed,
        out=out,
        progress=output.progress,
    )
    show(evaluation, output.json)
