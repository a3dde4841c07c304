"""One dissipative network as the command line trains it: pairs, training, and a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnfl_qiskit import dqnn
from qnfl_qiskit.backends.work import Confirm
from qnfl_qiskit.data.io.files import read_target
from qnfl_qiskit.dqnn.examples import target_example
from qnfl_qiskit.dqnn.setup import default_tol
from qnfl_qiskit.dqnn.storage import KIND, read_pairs_file
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.storage.folders import paid_folder, seed_for
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.errors import InputError, check_choice
from qnfl_qiskit.training.setup import choose_backend
from qnfl_qiskit.widths import check_widths

EXAMPLES = ("unitary", "properties")

_DEFINING = ("backend", "overlap", "shots", "budget")
_OPTIONS_OF = {
    "--data": {"data", "validation"},
    "--target": {"pairs", "validation_pairs"},
    "--example unitary": {"example", "pairs", "validation_pairs"},
    "--example properties": {"example", "pairs", "validation_pairs", "copies", "mixed"},
}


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
    settings: Mapping[str, Any],
    *,
    widths: str | None,
    target: Path | None,
    seed: int | None,
    out: Path | None,
    tol: float | None,
    progress: bool | None,
    on_shots: dict[str, Any],
    measuring: dict[str, Any] | None,
    confirm: Confirm,
    **options: Any,
) -> Summary:
    """Train with `dqnn.train`'s options, then measure with `evaluate`'s, if any are given.

    `settings` name the files of the pairs, or say how to draw them. `on_shots` are the options of
    a backend to train on.
    """
    layers = None if widths is None else check_widths(widths)
    known = None if target is None else read_target(target)
    backend = choose_backend(measuring or on_shots)[0]
    if backend.is_paid and out is None:
        # The same command must find the same network again, or it would pay for another.
        asked = {**settings, **options, "widths": layers, "tol": tol}
        asked |= {"target": target} if target and settings["data"] is None else {}
        if on_shots:
            asked |= {key: on_shots.get(key) for key in _DEFINING} | {"tol": None}
        out = paid_folder(KIND, Identity({k: str(value) for k, value in asked.items()}), seed)
    seed = seed_for(out, seed)
    training, validation, floor = _pairs(settings, layers, known, seed)
    if tol is None:  # `train` cannot tell from the checked pairs how far their file was rounded
        tol = default_tol(training, floor, bool(on_shots) and backend.takes_shots)
    fit = dqnn.train(
        training,
        widths=layers,
        validation=validation,
        target=known,
        seed=seed,
        out=out,
        tol=tol,
        confirm=confirm,
        progress=progress,
        **on_shots,
        **options,
    )
    if measuring is None or fit.stop_reason == StopReason.INTERRUPTED:
        return fit
    from qnfl_qiskit.runs.evaluation import evaluate

    return MeasuredFit(
        fit, evaluate(fit, **measuring, confirm=confirm, seed=seed, progress=progress)
    )


def _pairs(
    settings: Mapping[str, Any], widths: tuple[int, ...] | None, target: Any, seed: int
) -> tuple[dqnn.Pairs, dqnn.Pairs | None, float]:
    """Return the training pairs, the validation pairs, and the loss that rounding leaves."""
    given = {name: value for name, value in settings.items() if value is not None}
    example = check_choice("--example", given.get("example", EXAMPLES[0]), EXAMPLES)
    source = "--data" if "data" in given else f"--example {example}"
    if target is not None and "data" not in given:
        source = "--target"
    if strays := sorted(given.keys() - _OPTIONS_OF[source]):
        homes = " or ".join(home for home, names in _OPTIONS_OF.items() if strays[0] in names)
        raise InputError(
            f"--{strays[0].replace('_', '-')} does not go with {source}. Use it with {homes}."
        )
    if "data" in given:
        training, floor = read_pairs_file(given["data"], widths)
        if "validation" not in given:
            return training, None, floor
        return training, read_pairs_file(given["validation"], training.qubits)[0], floor
    given.pop("example", None)
    if target is not None:
        return *target_example(target, **given, seed=seed), 0
    if example == "properties":
        return *dqnn.properties_example(**given, seed=seed), 0
    if widths is not None and widths[0] != widths[-1]:
        raise InputError("--widths must start and end alike to learn a unitary, as 2-3-2 does.")
    return *dqnn.unitary_example(**given, qubits=widths[0] if widths else 2, seed=seed), 0
