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
    """Your own pairs: an .npz with inputs and outputs, as vectors or density matrices."""
    validation: Path | None = None
    """Such a file of validation pairs."""


@Parameter(name="*", group=Group("Network", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    widths: str | None = None
    """The qubits of each layer, such as 2-3-2; by default one hidden layer to suit the outputs."""
    optimizer: str = "lbfgs"
    """lbfgs, or ascent for the paper's gradient ascent. On shots these train on outputs that one
    job has measured, and spsa and adam by swap tests, with a job for each step."""
    start: str | None = None
    """haar (default up to one hidden layer), or pass-through: each layer hands its input on."""
    tol: float | None = None
    """Stop when the cost is this close to 1 (default 1e-8, and 1e-10 for mixed outputs)."""
    max_iterations: int | None = None
    """The most steps to take (default 10,000 for lbfgs, 1,000 for ascent)."""
    uncertainty: bool = False
    """Record the commutators and Robertson's relation through training."""


@taking("backend")
def dqnn(
    *,
    source: PairOptions = PairOptions(),
    network: NetworkOptions = NetworkOptions(),
    target: Path | None = None,
    train_on: str | None = None,
    budget: int | None = None,
    seed: int | None = None,
    out: Path | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **measuring: Any,
) -> None:
    """Train a dissipative network, and compare it with a constant output and with doing nothing.

    Training is exact, unless --train-on names a backend with shots. With --backend, an exactly
    trained network's cost is measured there.

    Example: `qnfl dqnn --example unitary --widths 2-3-2 --seed 1 --out net`

    Parameters
    ----------
    target
        A circuit, a matrix or Kraus operators, from which the distance is reported. Without --data,
        it also makes the pairs.
    train_on
        Train from shots on this backend. The options of the Backend group then apply to it.
    budget
        With --train-on: the most shots in all.
    seed
        Fixes the example, the start and the shots; by default drawn and recorded.
    out
        A folder for the run. The same command on the same folder resumes it.
    """
    on_shots: dict[str, Any] = {}
    if train_on is not None:
        if "backend" in measuring:
            raise InputError(
                "--train-on ends with a measurement of its own, so leave --backend out. To measure "
                "elsewhere too, give --out, and then run qnfl evaluate on that folder."
            )
        on_shots, measuring = {**measuring, "backend": train_on, "budget": budget}, {}
    elif budget is not None:
        raise InputError("--budget needs --train-on, such as aer_shots.")
    elif measuring and "backend" not in measuring:
        stray = next(iter(measuring)).replace("_", "-")
        raise InputError(f"--{stray} needs --backend or --train-on, such as aer_shots.")
    from qnfl_qiskit.runs.dqnn_from_options import run_dqnn

    summary = run_dqnn(
        vars(source),
        target=target,
        on_shots=on_shots,
        seed=seed,
        out=out,
        progress=output.progress,
        measuring=measuring or None,
        confirm=confirmation(yes),
        **vars(network),
    )
    show(summary, output.json)
