"""`qnfl evaluate`."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import confirmation, show
from qnfl_qiskit.support.errors import InputError


@taking("backend", backend=None)
def evaluate(
    run: Path,
    /,
    *,
    data: Path | None = None,
    risk: bool = False,
    again: bool = False,
    seed: int | None = None,
    out: Path | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **given: Any,
) -> None:
    """Measure a saved run's loss or risk on another backend, in one job.

    Example: `qnfl evaluate run --backend fake_fez --risk`

    Parameters
    ----------
    run
        The folder of `qnfl train`, `shorten`, `refit` or `dqnn`. For a device, shorten the run
        first, or train with --for-device.
    data
        Held-out pairs to measure in place of the training's: an .npz.
    risk
        Measure the risk, corrected for the noise floor: on --data, or else by running the target
        and then the trained circuit's inverse.
    again
        Measure anew. Without it, the same command re-attaches to its job or shows its result.
    seed
        Fixes a simulator's shot noise; by default drawn and recorded.
    out
        A folder for the measurement; by default one under RUN/evaluations.
    """
    if "backend" not in given:
        raise InputError("Say where to measure: give --backend, such as fake_fez or ibm.")
    from qnfl_qiskit.data.training_set import read_training_set
    from qnfl_qiskit.runs.evaluation import evaluate

    running: dict[str, Any] = {"confirm": confirmation(yes), "progress": output.progress}
    running |= {"data": data and read_training_set(data), "risk": risk}
    show(evaluate(run, again=again, seed=seed, out=out, **running, **given), output.json)
