"""The mean risk over a study's grid, whichever keys it varies."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qnfl_qiskit.grid import Row, describe, grid_options, group_by, telling_keys, varying_keys
from qnfl_qiskit.plots.figure import COLORS, GREY, MARKERS, new_axes, new_figure, plain
from qnfl_qiskit.support.errors import check_choice

# The keys that can lie along an axis, the likeliest first.
AXIS_LABELS = {
    "samples": "training samples $t$",
    "rank": "Schmidt rank $r$",
    "budget": "shots in all",
    "shots": "shots for each circuit",
    "qubits": "qubits",
    "layers": "layers",
    "max_iterations": "most steps",
    "tol": "tolerance",
}
EXPECTED_STYLE: dict[str, Any] = {"marker": "x", "ms": 9, "mew": 0.7, "ls": "none", "zorder": 2.5}

_NAMED_IN_TITLE = ("structure", "qubits", "backend", "optimizer")
_PANEL_WITH_LEGEND = (6.8, 3.6)
_MOST_SERIES = 5
_MOST_LABELS = 10
_MOST_PANELS = 12
_MOST_TICKS = 12


def plot_risk(study: Any, x: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw mean risks with their 95% intervals, beside the bounds and the expected risks.

    Args:
        study: What `sweep` returned, or any of the rows of its `summary`.
        x: The grid key along the axis; by default the one with the most values. Each
            combination of the other keys is a series.
        ax: The axes to draw on.
    """
    rows: Sequence[Row] = getattr(study, "summary", study)
    ax = new_axes(ax)
    x = _axis_key(rows, x)
    keys = _series_keys(rows, x)
    places = _lay_out_axis(ax, rows, x)
    # Where perfect training leaves no risk, what is left spans orders of magnitude.
    is_residual = not column(rows, "expected_risk").any() and column(rows, "risk").all()
    handles = []
    for number, series in enumerate(group_by(rows, keys)):
        series = sorted(series, key=lambda row: places[row[x]])
        at = [places[row[x]] for row in series]
        style = series_style(number)
        if not is_residual:
            ax.plot(at, column(series, "bound"), color=style["color"], linewidth=1, alpha=0.8)
            ax.plot(at, column(series, "expected_risk"), color=style["color"], **EXPECTED_STYLE)
        label = plain(describe(series[0], keys)) or "mean risk"
        handles.append(draw_means(ax, at, series, label=label, linestyle=":", **style))
    if len(handles) > _MOST_LABELS:
        more = f"and {len(handles) - _MOST_LABELS:,} more"
        handles[_MOST_LABELS:] = [Line2D([], [], ls="none", label=more)]
    haar_mean = " (Haar mean)" if rows[0]["target"] == "fixed" else ""
    if is_residual:
        ax.set_yscale("log")
        handles.append(Line2D([], [], ls="none", label=f"bound, expected risk{haar_mean}: 0"))
    else:
        handles += [
            Line2D([], [], color=GREY, linewidth=1, label=f"bound{haar_mean}"),
            Line2D([], [], color=GREY, label=f"expected risk{haar_mean}", **EXPECTED_STYLE),
        ]
    ax.legend(handles=handles, frameon=False, fontsize="small")
    ax.set_ylabel("mean risk, with 95% interval")
    shared = [key for key in _NAMED_IN_TITLE if key != x]
    named = {**rows[0], "structure": f"{rows[0]['structure']} inputs"}
    title = describe(named, [key for key in shared if key not in varying_keys(rows)])
    ax.set_title(plain(title), fontsize="medium")
    return ax


def risk_figure(rows: Sequence[Row], x: str | None = None) -> Figure:
    """Draw a whole study, split into panels where one would hold too many series."""
    x = _axis_key(rows, x)
    keys = _series_keys(rows, x)
    split: list[str] = []
    for key in sorted(keys, key=lambda key: key in AXIS_LABELS):
        is_crowded = (
            max(len(group_by(panel, keys)) for panel in group_by(rows, split)) > _MOST_SERIES
        )
        if is_crowded and len(group_by(rows, [*split, key])) <= _MOST_PANELS:
            split.append(key)
    panels = group_by(rows, split)
    columns = len(panels) if len(panels) <= 3 else 2 if len(panels) == 4 else 3
    figure = new_figure(math.ceil(len(panels) / columns), columns, _PANEL_WITH_LEGEND)
    for ax in figure.axes[len(panels) :]:
        ax.remove()
    for ax, panel in zip(figure.axes, panels, strict=True):
        legend = plot_risk(panel, x, ax).get_legend()
        assert legend is not None
        legend.set_loc("upper left")  # beside the axes, where it covers no curve
        legend.set_bbox_to_anchor((1, 1))
        unnamed = [key for key in split if key not in _NAMED_IN_TITLE]
        title = filter(None, [ax.get_title(), describe(panel[0], unnamed)])
        ax.set_title(", ".join(title), fontsize="medium")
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
    return np.array([row[name] for row in rows], dtype=float)


def draw_means(ax: Axes, at: Any, rows: Sequence[Row], **style: Any) -> Any:
    """Draw the mean risks and their intervals, and return the legend's handle."""
    risks = column(rows, "risk")
    spread = np.abs([risks - column(rows, "risk_low"), column(rows, "risk_high") - risks])
    return ax.errorbar(at, risks, spread, ms=4.5, capsize=2, lw=0.9, zorder=3, **style)


def _axis_key(rows: Sequence[Row], asked: str | None) -> str:
    if asked is not None:
        return check_choice("x", asked, grid_options())
    keys = telling_keys(rows, keep=["samples"])
    numeric = [key for key in AXIS_LABELS if key in keys]
    return max(numeric or keys or ["samples"], key=lambda key: len(group_by(rows, [key])))


def _series_keys(rows: Sequence[Row], x: str) -> list[str]:
    """Name the backend and optimizer wherever they vary, and samples where they follow rank."""
    keys = [key for key in telling_keys(rows, keep=[x, "backend", "optimizer"]) if key != x]
    if x not in ("rank", "samples"):
        keys = [key for key in varying_keys(rows) if key in (*keys, "rank", "samples")]
    return keys


def _lay_out_axis(ax: Axes, rows: Sequence[Row], x: str) -> dict[Any, float]:
    """Set the scale and ticks, and return where each of the key's values lies."""
    ax.set_xlabel(AXIS_LABELS.get(x, x))
    values = list(dict.fromkeys(row[x] for row in rows))
    if x in AXIS_LABELS and None not in values:
        if min(values) > 0 and max(values) >= 8 * min(values) and _is_geometric(sorted(values)):
            ax.set_xscale("log")
        if len(values) <= _MOST_TICKS:
            ax.set_xticks(values, [f"{value:,}" for value in values])
            ax.set_xticks([], minor=True)
        return {value: value for value in values}
    values.sort(key=lambda value: (value is None, value))
    names = ["-" if value is None else plain(str(value)) for value in values]
    ax.set_xticks(range(len(values)), names)
    return {value: place for place, value in enumerate(values)}


def _is_geometric(values: list[float]) -> bool:
    gaps = np.diff(values)
    return bool(gaps.max() > 2 * gaps.min())
