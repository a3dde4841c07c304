"""One dissipative network as the command line trains it: pairs, training, and a measurement."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from qnfl_qiskit import dqnn
from qnfl_qiskit.backends.work import Confirm
from qnfl_qiskit.dqnn.storage import KIND, read_pairs_file
from qnfl_qiskit.dqnn.setup import DEFAULT_TOL
from qnfl_qiskit.dqnn.widths import check_widths
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.folders import paid_folder, seed_for
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError, check_choice

EXAMPLES = ("unitary", "properties")

_OPTIONS_OF = {
    "--data": {"data", "validation"},
    "--example unitary": {"example", "pairs", "validation_pairs"},
    "--example properties": {"example", "pairs", "validation_pairs", "copies", "mixed"},
}


@dataclass(frozen=True)
class PairSettings:
    """Pairs to read from the files `data` and `validation`, or to draw for an `example`."""

    example: str | None = None
    pairs: int | None = None
    validation_pairs: int | None = None
    copies: int | None = None
    mixed: bool | None = None
    data: Path | None = None
    validation: Path | None = None


@dataclass(frozen=True, repr=False)
class MeasuredFit(Summary):
    """A fit, followed by its evaluation on a backend."""

    fit: dqnn.Fit
    measured: Summary

    def as_dict(self) -> dict[str, Any]:
        return {**self.fit.as_dict(), "measured": self.measured.as_dict()}

    def _title(self) -> str:
        return f"{self.fit}\n\n{self.measured._title()}"

    def _rows(self) -> Any:
        return self.measured._rows()

    def _notes(self) -> Any:
        return self.measured._notes()


def run_dqnn(
    settings: PairSettings,
    *,
    widths: str | None,
    seed: int | None,
    out: Path | None,
    tol: float | None,
    progress: bool | None,
    measuring: dict[str, Any] | None,
    confirm: Confirm,
    **options: Any,
) -> Summary:
    """Train with `dqnn.train`'s options, then measure with `evaluate`'s, if any are given."""
    layers = None if widths is None else check_widths(widths)
    if measuring is not None:
        from qnfl_qiskit.training.setup import choose_backend

        if choose_backend(measuring)[0].is_paid and out is None:
            # The same command must find the same network again, or it would pay for another.
            asked = {**asdict(settings), **options, "widths": layers, "tol": tol}
            out = paid_folder(KIND, Identity({k: str(value) for k, value in asked.items()}), seed)
    seed = seed_for(out, seed)
    training, validation, floor = _pairs(settings, layers, seed)
    fit = dqnn.train(
        *training,
        layers,
        validation=validation,
        seed=seed,
        out=out,
        tol=max(DEFAULT_TOL, floor) if tol is None else tol,
        progress=progress,
        **options,
    )
    if measuring is None or fit.stop_reason == StopReason.INTERRUPTED:
        return fit
    from qnfl_qiskit.runs.evaluation import evaluate

    return MeasuredFit(
        fit, evaluate(fit, **measuring, confirm=confirm, seed=seed, progress=progress)
    )


def _pairs(
    settings: PairSettings, widths: tuple[int, ...] | None, seed: int
) -> tuple[dqnn.Pairs, dqnn.Pairs | None, float]:
    """Return the training pairs, the validation pairs, and the loss that rounding leaves."""
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    example = check_choice("--example", given.get("example", EXAMPLES[0]), EXAMPLES)
    source = f"--example {example}" if settings.data is None else "--data"
    if strays := sorted(given.keys() - _OPTIONS_OF[source]):
        homes = " or ".join(home for home, names in _OPTIONS_OF.items() if strays[0] in names)
        raise InputError(
            f"--{strays[0].replace('_', '-')} does not go with {source}. Use it with {homes}."
        )
    if settings.data is not None:
        training, floor = read_pairs_file(settings.data, widths)
        if settings.validation is None:
            return training, None, floor
        return training, read_pairs_file(settings.validation, training.qubits)[0], floor
    given.pop("example", None)
    if example == "properties":
        return *dqnn.properties_example(**given, seed=seed), 0
    if widths is not None and widths[0] != widths[-1]:
        raise InputError("--widths must start and end alike to learn a unitary, as 2-3-2 does.")
    return *dqnn.unitary_example(**given, qubits=widths[0] if widths else 2, seed=seed), 0
