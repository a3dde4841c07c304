"""`qnfl refit`."""

from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, taking
from qnfl_qiskit.cli.output import show


@taking("ansatz")
def refit(
    run: Path,
    /,
    *,
    seed: int | None = None,
    out: Path | None = None,
    output: OutputOptions = OutputOptions(),
    **given: Any,
) -> None:
    """Fit the counts of a run on shots again, with another ansatz or seed. Nothing is measured.

    Example: `qnfl refit run --layers 4 --out refitted`

    Parameters
    ----------
    run
        The folder of `qnfl train` on aer_shots or a device.
    seed
        Fixes the starts; by default drawn and recorded.
    out
        A folder for the new result; by default one under RUN/refits.
    """
    from qnfl_qiskit.runs.from_options import with_circuits_read
    from qnfl_qiskit.runs.loading import load_result
    from qnfl_qiskit.runs.refitting import refit
    from qnfl_qiskit.storage.folders import default_folder, seed_for
    from qnfl_qiskit.storage.identity import Identity

    result, seed = load_result(run), seed_for(out, seed)
    if out is None:
        asked = Identity({"shots": getattr(result, "shots", None), **given})
        out = default_folder("refit", asked, result.folder / "refits", seed=seed)
    show(refit(result, seed=seed, out=out, **with_circuits_read(given)), output.json)
