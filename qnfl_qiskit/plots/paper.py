"""Figures 1 and 3 to 6 of Mandl et al., and one that explains the outliers of its Figure 3."""

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qnfl_qiskit import theory
from qnfl_qiskit.grid import Row, group_by
from qnfl_qiskit.plots.axis import lay_out_samples
from qnfl_qiskit.plots.figure import GREY, LEGEND, SMALLEST_LOSS, new_figure, set_title
from qnfl_qiskit.plots.runs import PHASES_PANEL, plot_phases
from qnfl_qiskit.plots.studies import EXPECTED_STYLE, column, draw_means, series_style
from qnfl_qiskit.support.display import counted

if TYPE_CHECKING:
    from qnfl_qiskit.training.result import TrainingResult

_RING: dict[str, Any] = {"marker": "o", "ms": 12, "mfc": "none", "color": GREY, "ls": "none"}
_FLOORS = {"risk": 1e-8}


def phases_figure(low: "TrainingResult", high: "TrainingResult") -> Figure:
    figure = new_figure(1, 2, PHASES_PANEL)
    for result, ax in zip((low, high), figure.axes, strict=True):
        plot_phases(result, ax)
    figure.suptitle(
        r"$\langle\psi_j|(U^\dagger V \otimes I)|\psi_j\rangle$ of four orthogonal inputs, "
        "at the lowest and the highest risk",
        fontsize="medium",
    )
    return figure


def paper_figures(points: Sequence[Row], protocol: Sequence[Row]) -> dict[str, Figure]:
    """Return the figures for which there are points, by their file names.

    `protocol` is the first experiment under the authors' protocol, and may be part of `points`.
    """
    varying, orthogonal, dependent = (
        [row for row in points if row["structure"] == structure]
        for structure in ("varying-rank", "orthogonal", "dependent")
    )
    ours = [row for row in varying if row not in protocol]
    figures = {
        "figure3": varying and _varying_rank(varying),
        "figure4": protocol and _final_loss(protocol),
        "figure5": orthogonal and _structured(orthogonal, "Orthogonal inputs", equation=41),
        "figure6": dependent and _structured(dependent, "Linearly dependent inputs", equation=48),
        "outliers": protocol and _outliers(protocol, ours),
    }
    return {name: figure for name, figure in figures.items() if isinstance(figure, Figure)}


def _varying_rank(rows: Sequence[Row]) -> Figure:
    figure, ax, below = _risk_axes(rows, "Varying Schmidt rank")
    d = _dimension(rows)
    handles = []
    for number, series in enumerate(by_rank(rows)):
        rank, style = series[0]["rank"], series_style(number)
        sums = [*range(rank, d + 1), rank * d]  # the bound depends on the sum of the ranks alone
        bounds = [theory.general_bound(d, [min(each, d)]) for each in sums]
        ax.plot(np.divide(sums, rank), bounds, color=style["color"], linewidth=1.1)
        handles.append(_draw_points(ax, below, series, rank_label(series), style))
    handles += [
        Line2D([], [], color=GREY, linewidth=1.1, label="lower bound, Eq. 38"),
        expected_handle(),
    ]
    ax.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 0.07), **LEGEND)
    return figure


def _structured(rows: Sequence[Row], title: str, equation: int) -> Figure:
    figure, ax, below = _risk_axes(rows, f"{title}, $r = d/t$")
    d, style, sizes = _dimension(rows), series_style(0), column(rows, "samples")
    general = [theory.general_bound(d, [row["rank"]] * row["samples"]) for row in rows]
    handles = [
        _draw_points(ax, below, rows, "measured", style),
        *ax.plot(
            sizes,
            column(rows, "bound"),
            color=style["color"],
            lw=1.1,
            label=f"lower bound, Eq. {equation}",
        ),
        *ax.plot(sizes, general, "--", color=GREY, lw=1.1, label="general lower bound, Eq. 11"),
        expected_handle(),
    ]
    ax.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 0.07), **LEGEND)
    return figure


def _risk_axes(rows: Sequence[Row], title: str) -> tuple[Figure, Axes, Axes]:
    """Most intervals are narrower than a marker, so a strip below shows the distances."""
    figure = new_figure(2, 1, panel=(5.2, 2.25))
    ax, below = figure.axes
    ax.get_gridspec().set_height_ratios([3.4, 1])  # type: ignore[union-attr]
    ax.sharex(below)
    lay_out_samples(below, rows[0]["qubits"])
    ax.tick_params(labelbottom=False)
    ax.set(ylabel="mean risk, with 95% interval", ylim=(-0.04, 1.04))
    set_title(ax, f"{title}\n{_method(rows)}")
    below.axhspan(-1.96, 1.96, color="0.9", linewidth=0, zorder=0)
    below.axhline(0, color=GREY, linewidth=0.6)
    reach = max(4.0, 1.2 * np.abs(np.nan_to_num(column(rows, "distance"))).max())
    below.set(ylabel="distance in\nstandard errors", ylim=(-reach, reach))
    below.yaxis.label.set_fontsize("small")
    below.grid(False)
    return figure, ax, below


def _draw_points(
    ax: Axes, below: Axes, rows: Sequence[Row], label: str, style: dict[str, Any]
) -> Any:
    sizes = column(rows, "samples")
    ax.plot(sizes, column(rows, "expected_risk"), color=GREY, **EXPECTED_STYLE)
    below.plot(sizes, column(rows, "distance"), linestyle="none", markersize=3.5, **style)
    return draw_means(ax, sizes, rows, label=label, linestyle="none", **style)


def _final_loss(rows: Sequence[Row]) -> Figure:
    figure = new_figure(panel=(5.2, 3.9))
    (ax,) = figure.axes
    for number, series in enumerate(by_rank(rows)):
        low, mean, high = (_positive(series, name) for name in ("loss_min", "loss", "loss_max"))
        spread = np.abs([mean - low, high - mean])
        sizes, style = column(series, "samples"), series_style(number)
        ax.errorbar(sizes, mean, spread, fmt="none", color=style["color"], lw=0.6, alpha=0.6)
    _curves(ax, rows, "loss")
    ax.set_ylabel("final loss: mean and range, cut off at $10^{-16}$")
    set_title(ax, f"The authors' protocol\n{_method(rows)}")
    ax.yaxis.label.set_fontsize("small")
    figure.legend(loc="outside lower center", ncols=5, columnspacing=1.2, **LEGEND)
    return figure


def _outliers(protocol: Sequence[Row], ours: Sequence[Row]) -> Figure:
    runs = [rows for rows in (protocol, ours) if rows]
    figure = new_figure(1, len(runs) + 1, panel=(3.5, 3.6))
    *risk_axes, last = figure.axes
    risk_axes[-1].sharey(risk_axes[0])
    for rows, ax in zip(runs, risk_axes, strict=True):
        _curves(ax, rows, "risk")
        whose = " (the authors' protocol)" * (rows is protocol)
        set_title(ax, f"optimizer {rows[0]['optimizer']}{whose}\n{_trials_a_point(rows)}")
        ax.set_ylabel("mean risk, cut off at $10^{-8}$")
    _curves(last, runs[-1], "condition_number")
    last.set_ylabel("median condition number")
    set_title(last, f"the training data\n{protocol[0]['qubits']} qubits")
    handles = last.get_legend_handles_labels()[0]
    figure.legend(handles=handles, loc="outside lower center", ncols=5, **LEGEND)
    return figure


def _curves(ax: Axes, rows: Sequence[Row], name: str) -> None:
    """Draw a column against t for each rank, and ring the points where the data just span all."""
    for number, series in enumerate(by_rank(rows)):
        sizes, label = column(series, "samples"), rank_label(series)
        ax.plot(sizes, _positive(series, name), lw=1.1, ms=4.5, label=label, **series_style(number))
    critical = [row for row in rows if row["rank"] * row["samples"] == _dimension(rows)]
    ax.plot(
        column(critical, "samples"), _positive(critical, name), label=r"$\bar{r}t = d$", **_RING
    )
    ax.set_yscale("log")
    ax.minorticks_off()
    lay_out_samples(ax, rows[0]["qubits"])


def _method(rows: Sequence[Row]) -> str:
    first = rows[0]
    method = f"exact loss, optimizer {first['optimizer']}"
    return f"{first['qubits']} qubits, {method},\n{_trials_a_point(rows)}"


def _trials_a_point(rows: Sequence[Row]) -> str:
    fewest, most = min(row["trials"] for row in rows), max(row["trials"] for row in rows)
    unconverged = sum(row["unconverged"] for row in rows)
    count = f"{f'{fewest:,} to ' if fewest < most else ''}{counted(most, 'trial')} a point"
    return f"{count}, {unconverged:,} unconverged" if unconverged else count


def by_rank(rows: Sequence[Row]) -> list[list[Row]]:
    return group_by(sorted(rows, key=itemgetter("rank", "samples")), ["rank"])


def rank_label(series: Sequence[Row]) -> str:
    return rf"$\bar{{r}} = {series[0]['rank']}$"


def expected_handle() -> Line2D:
    return Line2D([], [], color=GREY, label="expected risk", **EXPECTED_STYLE)


def _positive(rows: Sequence[Row], name: str) -> np.ndarray:
    return np.maximum(column(rows, name), _FLOORS.get(name, SMALLEST_LOSS))


def _dimension(rows: Sequence[Row]) -> int:
    return 2 ** rows[0]["qubits"]
