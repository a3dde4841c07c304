"""The three experiments of Mandl et al. on a device, beside the bounds and the noiseless result."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qnfl_qiskit.grid import Row, group_by
from qnfl_qiskit.plots.axis import AXIS_LABELS
from qnfl_qiskit.plots.figure import GREY, new_figure, plain
from qnfl_qiskit.plots.studies import EXPECTED_STYLE, column, draw_means, series_style
from qnfl_qiskit.support.display import counted

_TITLES = {
    "varying-rank": "Figure 3: varying Schmidt rank",
    "orthogonal": "Figure 5: orthogonal inputs, $r = d/t$",
    "dependent": "Figure 6: dependent inputs, $r = d/t$",
}
_RING: dict[str, Any] = {"marker": "o", "ms": 15, "mfc": "none", "color": "#B00020", "ls": "none"}
_HOLLOW: dict[str, Any] = {"mfc": "white", "ls": "none", "ms": 4.5, "mew": 0.9}
_APART = 1.07  # the device's points stand right of their number of samples, the noiseless left
_MOST_UNCONVERGED = 0.1


def is_unresolved(row: Row) -> bool:
    """Whether the trials' own verdicts say that their shots were too few for these data."""
    return row["unconverged"] > _MOST_UNCONVERGED * row["trials"]


def experiments_figure(summary: Sequence[Row]) -> Figure:
    figure = new_figure(1, len(_TITLES), panel=(3.9, 4.3))
    measured = [row for row in summary if row["total_shots"]]
    backend = plain(measured[0]["backend"]) if measured else "the device"
    for ax, (structure, title) in zip(figure.axes, _TITLES.items(), strict=True):
        rows = [row for row in summary if row["structure"] == structure]
        by_rank = structure == "varying-rank"
        rows.sort(key=itemgetter("rank", "samples") if by_rank else itemgetter("samples"))
        for number, series in enumerate(group_by(rows, ["rank"] * by_rank)):
            label = rf"$\bar{{r}} = {series[0]['rank']}$" if by_rank else None
            _draw_series(ax, series, label, series_style(number))
        sizes = [2**power for power in range(summary[0]["qubits"] + 1)]
        ax.set_xscale("log", base=2)
        ax.set_xticks(sizes, map(str, sizes))
        ax.set(xlabel=AXIS_LABELS["samples"], ylim=(-0.06, 1.04))
        ax.set_title(title, fontsize="medium")
        if by_rank and rows:
            ax.legend(frameon=False, fontsize="small", loc="upper right")
    figure.axes[0].set_ylabel("mean risk, with 95% interval")
    handles = [
        Line2D([], [], color=GREY, marker="o", ms=4.5, ls="none", label=f"on {backend}"),
        Line2D([], [], color=GREY, marker="o", label="noiseless, on the same data", **_HOLLOW),
        Line2D([], [], color=GREY, label="expected risk", **EXPECTED_STYLE),
        Line2D([], [], color=GREY, lw=1.1, label="bound"),
    ]
    if any(map(is_unresolved, measured)):
        handles.append(Line2D([], [], label="the shots cannot resolve these data", **_RING))
    figure.legend(handles=handles, loc="outside lower center", ncols=5, frameon=False)
    trials = counted(max(row["trials"] for row in measured or summary), "trial")
    figure.suptitle(f"{summary[0]['qubits']} qubits on {backend}, {trials} a point")
    return figure


def _draw_series(ax: Axes, rows: Sequence[Row], label: str | None, style: dict[str, Any]) -> None:
    measured = [row for row in rows if row["total_shots"]]
    noiseless = [row for row in rows if not row["total_shots"]]
    theory = noiseless or measured
    sizes = column(theory, "samples")
    ax.plot(sizes, column(theory, "bound"), color=style["color"], lw=1.1, label=label)
    ax.plot(sizes, column(theory, "expected_risk"), color=GREY, **EXPECTED_STYLE)
    ax.plot(column(noiseless, "samples") / _APART, column(noiseless, "risk"), **style, **_HOLLOW)
    if measured:
        draw_means(ax, column(measured, "samples") * _APART, measured, linestyle="none", **style)
    unresolved = list(filter(is_unresolved, measured))
    ax.plot(column(unresolved, "samples") * _APART, column(unresolved, "risk"), **_RING)
