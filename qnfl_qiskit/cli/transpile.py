"""`qnfl transpile`."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import show

_BACKEND = "fake_fez"


@taking(
    "data", "ansatz", "backend", "training", without=["restarts", "validation"], backend=_BACKEND
)
def transpile(
    *,
    seed: int | None = None,
    out: Path | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **given: Any,
) -> None:
    """Write the circuits that a training would send to a device, with their cost.

    It takes the options of `qnfl train`, and submits nothing.

    Example: `qnfl transpile --qubits 2 --rank 4 --backend fake_fez --seed 1 --out compiled`

    Parameters
    ----------
    seed
        Fixes the target and the data, as in train; by default drawn and recorded.
    out
        A folder for the circuits; by default one under qnfl-runs.
    """
    from qnfl_qiskit.runs.transpiling import transpile_from_options

    given.setdefault("backend", _BACKEND)
    show(transpile_from_options(given, seed, out, output.progress), output.json)
