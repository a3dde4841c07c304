"""How a study's summary reads: the columns of its table, and the notes that explain them."""

from collections.abc import Callable, Sequence
from typing import Any

from qnfl_qiskit.circuits.tomography import TOMOGRAPHY
from qnfl_qiskit.grid import (
    HAAR,
    TITLE_KEYS,
    ZERO_RISK,
    Row,
    describe,
    group_by,
    learns_noise,
    telling_keys,
    varying_keys,
)
from qnfl_qiskit.studies.tables import MATCH_DISTANCE, SUCCESS_ON_SHOTS
from qnfl_qiskit.support.display import counted, format_number

RISK_COLUMNS = ("trials", "unconverged", "risk")
THEORY_COLUMNS = ("expected", "lower bound")
READING = (
    "The risk is a mean ± its estimated standard error. The expected risk and the lower bound "
    "are means over Haar-random targets, after perfect training."
)
DISTANCE_READING = (
    "The distance from the expected risk is in that training's exact standard errors, and * marks "
    f"a miss: past {MATCH_DISTANCE} of them, or a risk above {ZERO_RISK:g} where 0 is expected."
)

_HELD_OUT_READING = (
    "Losses are means over the trials. On random product states the risk lies between 1 and 1.5 "
    "times the held-out loss. The lower bound for Haar-random targets does not apply."
)
_LEARNED_NOISE = (
    "A network learns the noise in the outputs too, which its risk and its Choi distance count as "
    "error. A circuit cannot learn it, so it may lie closer to the target."
)
_OTHER_METHODS = (
    "Mixed states are learned by tomography and pure ones by another optimizer, which changes the "
    "risk too. To compare the data alone, give all points `optimizer: tomography`."
)
_OF_CHANNELS = {"least risk": "least_risk", "Choi distance": "choi_distance"}
_ALWAYS_NAMED = (
    *("structure", "rank", "samples", "backend", "optimizer", "target"),
    *("data", "ansatz", "entropy", "noise", "widths"),
)


def title(summary: Sequence[Row]) -> str:
    varying = varying_keys(summary)
    shared = describe(summary[0], [key for key in TITLE_KEYS if key not in varying])
    head = f"Study of {counted(total(summary, 'trials'), 'trial')}"
    return f"{head}: {shared}" if shared else head


def rows(summary: Sequence[Row]) -> list[list[str]]:
    keys, columns = telling_keys(summary, keep=_ALWAYS_NAMED), _columns(summary)
    columns += [column for column, name in _OF_CHANNELS.items() if _has(summary, name)]
    # The store's order follows all keys, also those that are not shown.
    ordered = sorted(summary, key=lambda row: [(row[key] is not None, row[key]) for key in keys])
    return [[*keys, *columns]] + [
        [*("-" if row[key] is None else str(row[key]) for key in keys), *cells(row, columns)]
        for row in ordered
    ]


def notes(summary: Sequence[Row]) -> list[str]:
    if _has(summary, "validation_loss"):
        return [_HELD_OUT_READING]
    if not _has(summary, "risk"):
        reading = "Without a target the risk is unknown, and a small loss may hide a large one."
        return [reading, *unconverged_note(summary)]
    reading = READING
    if not all(row["bound_applies"] for row in summary):
        reading += (
            " They are left out for dissipative networks, for channels, and where the ansatz "
            "cannot fit such a target."
        )
    if any(row["target"] != HAAR for row in summary):
        reading += " A fixed target is not tested against them."
    if any(map(_has_distance, summary)):
        reading += f" {DISTANCE_READING}"
    else:
        reading += (
            f" A success has a risk within {ZERO_RISK:g} of the least there is, "
            f"or within {SUCCESS_ON_SHOTS:g} on shots."
        )
    on_noise = [_LEARNED_NOISE] * any(map(learns_noise, summary))
    on_methods = [_OTHER_METHODS] * _mixes_methods(summary)
    return [reading, *on_noise, *on_methods, *unconverged_note(summary)]


def unconverged_note(summary: Sequence[Row]) -> list[str]:
    if not (count := total(summary, "unconverged")):
        return []
    return [
        f"{count:,} of {counted(total(summary, 'trials'), 'trial')} did not converge. They count "
        "in every mean, and trials.csv gives each one's stop_reason."
    ]


def cells(row: Row, columns: Sequence[str]) -> list[str]:
    return [_CELLS[column](row) for column in columns]


def total(summary: Sequence[Row], name: str) -> Any:
    return sum(row[name] for row in summary)


def clock(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def distance_cell(row: Row) -> str:
    if not _has_distance(row):
        return "-"
    if row["distance"] == 0:
        return "match"
    distance = "" if row["distance"] is None else f"{row['distance']:+z.1f}"
    return distance if row["matches"] else f"{distance} *".strip()


def _columns(summary: Sequence[Row]) -> list[str]:
    if any(map(_has_distance, summary)):
        return [*RISK_COLUMNS, *THEORY_COLUMNS, "distance"]
    if _has(summary, "validation_loss"):  # which stands for the risk past 12 qubits
        risk = ["risk"] * _has(summary, "risk")
        return ["trials", *risk, "held-out loss", "training loss", "CNOTs"]
    if not _has(summary, "risk"):
        return ["trials", "unconverged", "loss"]
    # Away from theory, a mean alone hides whether a few trials failed or all did.
    theory = THEORY_COLUMNS * any(row["bound_applies"] for row in summary)
    return [*RISK_COLUMNS, *theory, "median", "successes"]


def _mixes_methods(summary: Sequence[Row]) -> bool:
    """Whether some data were learned by tomography alone, and others never."""
    measured = [row for row in summary if row["total_shots"] and not row["widths"]]
    groups = group_by(measured, ["structure", "data", "target", "noise"])
    return {any(row["optimizer"] == TOMOGRAPHY for row in rows) for rows in groups} == {True, False}


def _has(summary: Sequence[Row], name: str) -> bool:
    return any(row[name] is not None for row in summary)


def _has_distance(row: Row) -> bool:
    """Training on shots is never perfect, so there every point would be a miss."""
    return row["matches"] is not None and not row["total_shots"]


def _risk_cell(row: Row) -> str:
    risk, stderr = row["risk"], row["risk_stderr"]
    if stderr is None or risk <= ZERO_RISK:
        return _cell("risk")(row)
    return f"{risk:.4f} ± {stderr:{'.4f' if stderr >= 5e-5 else '.0e'}}"


def _cell(name: str, form: Callable[[Any], str] = format_number) -> Callable[[Row], str]:
    return lambda row: "-" if row[name] is None else form(row[name])


def _theory_cell(name: str) -> Callable[[Row], str]:
    return lambda row: _cell(name)(row) if row["bound_applies"] else "-"


_CELLS: dict[str, Callable[[Row], str]] = {
    "trials": _cell("trials", "{:,}".format),
    "unconverged": _cell("unconverged", "{:,}".format),
    "risk": _risk_cell,
    "expected": _theory_cell("expected_risk"),
    "lower bound": _theory_cell("bound"),
    "distance": distance_cell,
    "median": _cell("median_risk"),
    "successes": _cell("success_share", "{:.0%}".format),
    "loss": _cell("loss"),
    "held-out loss": _cell("validation_loss", "{:.2e}".format),
    "training loss": _cell("loss", "{:.2e}".format),
    "CNOTs": _cell("cnots", "{:,.0f}".format),
    **{column: _cell(name) for column, name in _OF_CHANNELS.items()},
}
