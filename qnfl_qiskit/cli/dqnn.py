"""`qnfl dqnn`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Group, Parameter

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import confirmation, show
from qnfl_qiskit.support.errors import InputError


@Parameter(name="*", group=Group("Pairs", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class PairOptions:
    example: str | None = None
    """unitary (default), or properties: the concurrence and purity of two qubits."""
    pairs: int | None = None
    """Its training pairs (default 10 for unitary, 70 for properties)."""
    validation_pairs: int | None = None
    """Its validation pairs (default 90 and 30)."""
    copies: int | None = None
    """For properties: 1 (default) or 2 copies of the state in each input."""
    mixed: bool | None = None
    """For properties: mix the states with white noise."""
    data: Path | None = None
    """Your own pairs: an .npz with inputs (vectors or density matrices) and outputs (vectors)."""
    validation: Path | None = None
    """Such a file of validation pairs."""


@taking("backend")
def dqnn(
    *,
    source: PairOptions = PairOptions(),
    widths: str | None = None,
    optimizer: str = "lbfgs",
    start: str | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    uncertainty: bool = False,
    seed: int | None = None,
    out: Path | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **measuring: Any,
) -> None:
    """Train a dissipative network, and compare it with a constant output.

    Training is exact. With --backend, the trained network's cost is then measured there.

    Example: `qnfl dqnn --example unitary --widths 2-3-2 --seed 1 --out net`

    Parameters
    ----------
    widths
        The qubits of each layer, such as 2-3-2; by default one hidden layer as wide as the output.
    optimizer
        lbfgs, or ascent for the paper's gradient ascent with a line search.
    start
        haar (default up to one hidden layer), or pass-through: each layer hands its input on.
    tol
        Stop when the cost is this close to 1 (default 1e-8).
    max_iterations
        The most steps to take (default 10,000 for lbfgs, 1,000 for ascent).
    uncertainty
        Record the commutators and Robertson's relation through training.
    seed
        Fixes the example, the start and the shots; by default drawn and recorded.
    out
        A folder for the run. The same command on the same folder resumes it.
    """
    if measuring and "backend" not in measuring:
        stray = next(iter(measuring)).replace("_", "-")
        raise InputError(f"--{stray} needs --backend, such as aer_shots.")
    from qnfl_qiskit.runs.dqnn_from_options import PairSettings, run_dqnn

    summary = run_dqnn(
        PairSettings(**vars(source)),
        widths=widths,
        optimizer=optimizer,
        start=start,
        tol=tol,
        max_iterations=max_iterations,
        uncertainty=uncertainty,
        seed=seed,
        out=out,
        progress=output.progress,
        measuring=measuring or None,
        confirm=confirmation(yes),
    )
    show(summary, output.json)
