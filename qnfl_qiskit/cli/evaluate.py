"""`qnfl evaluate`."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import confirmation, show
from qnfl_qiskit.support.errors import InputError


@taking("backend")
def evaluate(
    run: Path,
    /,
    *,
    again: bool = False,
    seed: int | None = None,
    out: Path | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **given: Any,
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
    if "backend" not in given:
        raise InputError("Say where to measure: give --backend, such as fake_fez or ibm.")
    from qnfl_qiskit.runs.evaluation import evaluate

    running: dict[str, Any] = {"confirm": confirmation(yes), "progress": output.progress}
    show(evaluate(run, again=again, seed=seed, out=out, **running, **given), output.json)
