"""The mean risk over a study's grid, whichever keys it varies."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qnfl_qiskit.grid import (
    HAAR,
    TITLE_KEYS,
    ZERO_RISK,
    Row,
    describe,
    grid_options,
    group_by,
    learns_noise,
    telling_keys,
    varying_keys,
)
from qnfl_qiskit.plots.axis import AXIS_LABELS, lay_out_axis
from qnfl_qiskit.plots.figure import COLORS, GREY, LEGEND, MARKERS, new_axes, new_figure, plain
from qnfl_qiskit.support.errors import InputError, check_choice

MEASURES = {
    "risk": "mean risk",
    "median_risk": "median risk",
    "success_share": "share of successes",
    "gradient_variance": "variance of the gradient at the start",
    "loss": "mean loss",
    "validation_loss": "mean held-out loss",
    "choi_distance": "mean distance from the target's Choi matrix",
    "condition_number": "median condition number",
    "starts": "mean starts",
    "cnots": "CNOTs",
    "evaluations": "mean evaluations",
    "total_shots": "mean shots",
}
EXPECTED_STYLE: dict[str, Any] = {"marker": "x", "ms": 9, "mew": 0.7, "ls": "none", "zorder": 2.5}

# Circuits and networks have other defaults for these, which then say nothing new in a legend.
_OF_THE_LEARNER = ("optimizer", "tol", "topology", "layers")
_LEAST_STYLE: dict[str, Any] = {"marker": "_", "ms": 12, "lw": 1, "ls": "--"}
_RISKS = ("risk", "median_risk")
_TITLE_CHARACTERS, _LABEL_CHARACTERS = 48, 36
_PANEL_WITH_LEGEND = (7.4, 3.9)
_MOST_SERIES = 5
_MOST_LABELS = 10
_MOST_PANELS = 12


def plot_risk(
    study: Any,
    x: str | None = None,
    ax: Axes | None = None,
    *,
    y: str | None = None,
    label: Callable[[Row], str] | None = None,
) -> Axes:
    """Draw mean risks with their 95% intervals, beside the lower bounds and the expected risks.

    Args:
        study: What `sweep` or `load_study` returned, or any of the rows of its `summary`.
        x: The grid key along the axis; by default the one with the most values. Each
            combination of the other keys is a series.
        ax: The axes to draw on. Without them, a new figure has its legend beside the axes.
        y: Another column of the summary to draw, such as `median_risk` or `success_share`.
        label: Names each series in the legend, given its first row.
    """
    rows: Sequence[Row] = getattr(study, "summary", study)
    if not (isinstance(rows, Sequence) and rows and isinstance(rows[0], Mapping)):
        raise InputError(
            "plot_risk takes a study, or a list of rows of its summary. load_study opens a folder."
        )
    x, y, is_own = _axis_key(rows, x), measure_of(rows, y), ax is None
    ax = new_axes(ax, _PANEL_WITH_LEGEND)
    keys, named = _series_keys(rows, x), _named_keys(rows, x)
    # What follows from the axis alone is named there, and the rest in the legend.
    on_axis = [key for key in named if key not in keys and _follows(rows, key, x)]
    places = lay_out_axis(ax, rows, x, on_axis)
    bounded = [row for row in rows if y in _RISKS and row["bound_applies"]]
    has_theory = bool(column(bounded, "expected_risk").any())
    handles = []
    for number, series in enumerate(group_by(rows, keys)):
        series = sorted(series, key=lambda row: places[row[x]])
        at, style = [places[row[x]] for row in series], series_style(number)
        if has_theory:
            shown = np.where(column(series, "bound_applies"), 1, np.nan)
            bounds, expected = (shown * column(series, name) for name in ("bound", "expected_risk"))
            ax.plot(at, bounds, color=style["color"], linewidth=1, alpha=0.8)
            ax.plot(at, expected, color=style["color"], **EXPECTED_STYLE)
        if y in _RISKS and _has_values(series, "least_risk"):
            ax.plot(at, column(series, "least_risk"), color=style["color"], **_LEAST_STYLE)
        name = plain(_series_label(series, [key for key in named if key not in on_axis]))
        style |= {"label": label(series[0]) if label else name or MEASURES[y], "linestyle": ":"}
        if y == "risk":
            handles.append(draw_means(ax, at, series, **style))
        else:
            handles += ax.plot(at, column(series, y), ms=4.5, lw=0.9, **style)
    if len(handles) > _MOST_LABELS:
        handles[_MOST_LABELS:] = [_remark(f"and {len(handles) - _MOST_LABELS:,} more")]
    haar_mean = " (Haar mean)" if any(row["target"] != HAAR for row in rows) else ""
    whose = " of the circuit" if any(row["widths"] for row in rows) else ""
    if has_theory:
        handles += [
            Line2D([], [], color=GREY, linewidth=1, label=f"lower bound{whose}{haar_mean}"),
            Line2D([], [], color=GREY, label=f"expected risk{whose}{haar_mean}", **EXPECTED_STYLE),
        ]
    elif bounded:
        handles.append(_remark(f"expected risk{whose}{haar_mean}: 0"))
    if y in _RISKS and _has_values(rows, "least_risk"):
        handles.append(Line2D([], [], color=GREY, label="least risk of a unitary", **_LEAST_STYLE))
    if y in (*_RISKS, "success_share", "choi_distance") and any(map(learns_noise, rows)):
        handles.append(_remark("A network learns the noise too,\nwhich counts as its error."))
    if not has_theory and _spans_decades(rows, y):
        ax.set_yscale("log")
    ax.legend(handles=handles, **LEGEND)
    if is_own:
        _move_legend_aside(ax)
    ax.set_ylabel(MEASURES[y] + ", with 95% interval" * (y == "risk"))
    ax.set_title(_title(rows, x, TITLE_KEYS), fontsize="medium")
    return ax


def measure_of(rows: Sequence[Row], asked: str | None) -> str:
    """Without a target there is no risk, and the held-out loss or the loss is drawn."""
    if asked is None:
        known = (y for y in ("validation_loss", "risk") if _has_values(rows, y))
        return next(known, "loss")
    name = check_choice("y", asked, MEASURES)
    if not _has_values(rows, name):
        raise InputError(f"No trial of this study has a value for {name}. Choose another y.")
    return name


def risk_figure(rows: Sequence[Row], x: str | None = None, y: str | None = None) -> Figure:
    """Draw a whole study, split into panels where one would hold too many series."""
    x, y = _axis_key(rows, x), measure_of(rows, y)
    rows = [row for row in rows if row[y] is not None]
    keys = _series_keys(rows, x)
    split: list[str] = []
    # Circuits and networks stay in one panel, since they are there to be compared.
    splitting = [key for key in keys if not _follows(rows, key, "widths")]
    for key in sorted(splitting, key=lambda key: key in AXIS_LABELS):
        now, then = (_most_series(rows, keys, each) for each in (split, [*split, key]))
        # A panel with one series compares nothing, so it is worth using all colours first.
        is_crowded = now > (_MOST_SERIES if then > 1 else len(COLORS))
        if is_crowded and len(group_by(rows, [*split, key])) <= _MOST_PANELS:
            split.append(key)
    panels = group_by(rows, split)
    columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    figure = new_figure(math.ceil(len(panels) / columns), columns, _PANEL_WITH_LEGEND)
    for ax in figure.axes[len(panels) :]:
        ax.remove()
    for ax, panel in zip(figure.axes, panels, strict=True):
        _move_legend_aside(plot_risk(panel, x, ax, y=y))
        ax.set_title(_title(panel, x, [*TITLE_KEYS, *_named_keys(rows, x)]), fontsize="medium")
    if y in _RISKS and any(ax.get_yscale() == "linear" for ax in figure.axes):
        for ax, panel in zip(figure.axes, panels, strict=True):
            if column(panel, y).max() <= ZERO_RISK:
                ax.set_yscale("linear")
    for scale in ("linear", "log"):
        if alike := [ax for ax in figure.axes if ax.get_yscale() == scale]:
            limits = np.array([ax.get_ylim() for ax in alike])
            for ax in alike:
                ax.set_ylim(limits.min(), limits.max())
    return figure


def series_style(number: int) -> dict[str, Any]:
    return {"color": COLORS[number % len(COLORS)], "marker": MARKERS[number % len(MARKERS)]}


def column(rows: Sequence[Row], name: str) -> np.ndarray:
    """Return a column as numbers, with NaN where it is empty."""
    return np.array([row.get(name) for row in rows], dtype=float)


def draw_means(ax: Axes, at: Any, rows: Sequence[Row], **style: Any) -> Any:
    """Draw the mean risks and their intervals, and return the legend's handle."""
    risks = column(rows, "risk")
    spread = np.abs([risks - column(rows, "risk_low"), column(rows, "risk_high") - risks])
    return ax.errorbar(at, risks, spread, ms=4.5, capsize=2, lw=0.9, zorder=3, **style)


def _most_series(rows: Sequence[Row], keys: Sequence[str], split: Sequence[str]) -> int:
    return max(len(group_by(panel, keys)) for panel in group_by(rows, split))


def _move_legend_aside(ax: Axes) -> None:
    legend = ax.get_legend()
    assert legend is not None
    legend.set_loc("upper left")
    legend.set_bbox_to_anchor((1, 1))


def _has_values(rows: Sequence[Row], name: str) -> bool:
    return bool(np.isfinite(column(rows, name)).any())


def _spans_decades(rows: Sequence[Row], y: str) -> bool:
    """Where perfect training leaves no error, what is left spans orders of magnitude."""
    low, high = np.nanmin(column(rows, y)), np.nanmax(column(rows, y))
    is_error = y in (*_RISKS, "validation_loss", "choi_distance")
    return y != "success_share" and high > 0 and (is_error or high > 30 * low > 0)


def _remark(text: str) -> Line2D:
    return Line2D([], [], ls="none", label=text)


def _follows(rows: Sequence[Row], key: str, leader: str) -> bool:
    return len(group_by(rows, [leader, key])) == len(group_by(rows, [leader]))


def _axis_key(rows: Sequence[Row], asked: str | None) -> str:
    if asked is not None:
        return check_choice("x", asked, grid_options())
    keys = telling_keys(rows, keep=["samples"])
    numeric = [key for key in AXIS_LABELS if key in keys]
    return max(numeric or keys or ["samples"], key=lambda key: len(group_by(rows, [key])))


def _series_keys(rows: Sequence[Row], x: str) -> list[str]:
    """Name the backend and optimizer wherever they vary, and samples where they follow rank."""
    keep = [x, "backend", "target", "ansatz", "widths"]
    keep += ["optimizer"] * ("widths" not in varying_keys(rows))
    keys = [key for key in telling_keys(rows, keep) if key != x]
    if x not in ("rank", "samples"):
        keys = [key for key in varying_keys(rows) if key in (*keys, "rank", "samples")]
    return keys


def _named_keys(rows: Sequence[Row], x: str) -> list[str]:
    """Return the varying keys that a figure names besides `x`, with the widths first."""
    keys = [key for key in varying_keys(rows) if key != x]
    if "widths" not in varying_keys(rows):
        return keys
    silent = set(_OF_THE_LEARNER) - set(_series_keys(rows, x))
    return sorted((key for key in keys if key not in silent), key=lambda key: key != "widths")


def _series_label(series: Sequence[Row], keys: Sequence[str]) -> str:
    """A key that changes along the series is given by its ends."""
    first, last = series[0], series[-1]
    changing = [key for key in varying_keys(series) if key in keys]
    ranges = [f"{key} {first[key] or '-'} to {last[key] or '-'}" for key in changing]
    circuit = ["circuit"] * ("widths" in keys and first["widths"] is None)
    constant = _phrases(first, [key for key in keys if key not in changing])
    return _wrapped([*circuit, *constant, *ranges], _LABEL_CHARACTERS)


def _title(rows: Sequence[Row], x: str, keys: Sequence[str]) -> str:
    varying = varying_keys(rows)
    shared = [key for key in dict.fromkeys([*keys, "target"]) if key not in (x, *varying)]
    return plain(_wrapped(_phrases(rows[0], shared), _TITLE_CHARACTERS))


def _wrapped(phrases: Sequence[str], width: int) -> str:
    """Break lines between the phrases, and within one only if it is longer than a line."""
    whole = [phrase.replace(" ", "\xa0") if len(phrase) < width else phrase for phrase in phrases]
    return textwrap.fill(", ".join(whole), width, break_on_hyphens=False).replace("\xa0", " ")


def _phrases(row: Row, keys: Sequence[str]) -> list[str]:
    target = f"target {row.get('target_name') or row['target']}"
    own = {"target": "Haar-random targets" if row["target"] == HAAR else target}
    if row.get("overlap") == row.get("optimizer"):
        keys = [key for key in keys if key != "overlap" or "optimizer" not in keys]
    phrases = (own.get(key) or describe(row, [key]) for key in keys)
    return [phrase.replace("../", "") for phrase in phrases if phrase]
