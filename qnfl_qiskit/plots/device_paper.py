"""The three experiments of Mandl et al. on a device, beside theory and the noiseless result."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qnfl_qiskit.grid import Row
from qnfl_qiskit.plots.axis import lay_out_samples
from qnfl_qiskit.plots.figure import GREY, LEGEND, new_figure, plain, set_title
from qnfl_qiskit.plots.paper import by_rank, expected_handle, rank_label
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


def experiments_figure(summary: Sequence[Row], ringed: Sequence[Row]) -> Figure:
    """The rows must be in the paper's order. At those in `ringed`, too few trials converged."""
    figure = new_figure(1, len(_TITLES), panel=(3.9, 4.3))
    measured = [row for row in summary if row["total_shots"]]
    backend = plain(measured[0]["backend"]) if measured else "the device"
    for ax, (structure, title) in zip(figure.axes, _TITLES.items(), strict=True):
        rows = [row for row in summary if row["structure"] == structure]
        if rows and structure == "varying-rank":
            for number, series in enumerate(by_rank(rows)):
                _draw_series(ax, series, rank_label(series), series_style(number))
            ax.legend(loc="upper right", **LEGEND)
        else:
            _draw_series(ax, rows, None, series_style(0))
        rings = [row for row in rows if row in ringed]
        ax.plot(column(rings, "samples") * _APART, column(rings, "risk"), **_RING)
        lay_out_samples(ax, summary[0]["qubits"])
        ax.set_ylim(-0.06, 1.04)
        set_title(ax, title)
    figure.axes[0].set_ylabel("mean risk, with 95% interval")
    handles = [
        Line2D([], [], color=GREY, marker="o", ms=4.5, ls="none", label=f"on {backend}"),
        Line2D([], [], color=GREY, marker="o", label="noiseless, on the same data", **_HOLLOW),
        expected_handle(),
        Line2D([], [], color=GREY, lw=1.1, label="lower bound"),
    ]
    if ringed:
        handles.append(Line2D([], [], label="too few trials converged", **_RING))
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
