"""A dissipative network's cost and uncertainty relations through training."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qnfl_qiskit.plots.figure import (
    COLORS,
    GREY,
    LEGEND,
    SMALLEST_LOSS,
    new_axes,
    new_figure,
    plain,
    set_title,
)
from qnfl_qiskit.support.display import counted, method_on
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.widths import format_widths

if TYPE_CHECKING:
    from qnfl_qiskit.dqnn import Fit

_NEARLY_PERFECT = 0.999
_RELATIONS = {
    "commutator_norm": (r"$\Vert[G, r]\Vert$, median", COLORS[2], "-"),
    "robertson_product": (r"Robertson: $\Delta G\,\Delta r$, median", COLORS[0], "-"),
    "robertson_bound": (r"its lower bound $|t_k|/2$, median", COLORS[0], "--"),
    "largest_ceiling": (r"ceiling $2\Delta_r G\sqrt{C(1-C)}$, largest", COLORS[1], ":"),
    "largest_derivative": (r"derivative $|\Sigma_k\, t_k|$, largest", COLORS[1], "-"),
}


def plot_cost(fit: Fit, ax: Axes | None = None, *, log: bool | None = None) -> Axes:
    """Draw the training and validation cost at each step, beside the baselines and the ceiling.

    With `log`, the default for a cost near 1, it draws 1 - cost on a logarithmic axis.
    """
    ax = new_axes(ax)
    log = fit.cost > _NEARLY_PERFECT if log is None else log

    def shown(cost: list[float] | float) -> np.ndarray:
        return np.maximum(1 - np.array(cost), SMALLEST_LOSS) if log else np.array(cost)

    def level(name: str, cost: float, color: str, style: str) -> None:
        label = f"{name}, $C$ = {cost:.3f}"
        ax.axhline(float(shown(cost)), color=color, ls=style, lw=1, label=label)

    training = "training, from counts" if fit.shots else "training"
    sets = [
        (training, fit.history, fit.comparison.training, COLORS[0]),
        ("validation", fit.validation_history, fit.comparison.validation, COLORS[2]),
    ]
    for name, history, costs, color in sets:
        if costs is not None:
            ax.plot(
                shown(history), color=color, label=f"{name}, {counted(len(costs.network), 'pair')}"
            )
            for rival, style in zip(fit.comparison.rivals, ("--", "-."), strict=False):
                level(rival, costs.baselines[rival].mean(), color, style)
    if fit.ceiling is not None and fit.ceiling < 1:
        level("any channel at best", fit.ceiling, GREY, ":")
    ax.set(yscale="log" if log else "linear", ylabel="$1 - C$" if log else "cost $C$")
    _label(ax, fit)
    return ax


def plot_uncertainty(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the commutators, both sides of Robertson's relation, and the derivatives."""
    if not fit.uncertainty:
        raise InputError("This run recorded no uncertainty. Train with uncertainty=True.")
    ax = new_axes(ax)
    steps = [row["step"] for row in fit.uncertainty]
    for name, (label, color, style) in _RELATIONS.items():
        ax.semilogy(steps, [row[name] for row in fit.uncertainty], style, color=color, label=label)
    ax.set_ylabel("size, over all angles")
    _label(ax, fit)
    return ax


def run_figures(fit: Fit) -> dict[str, Figure]:
    """Return a run's figures under their file names."""
    plots = {"cost": plot_cost, **({"uncertainty": plot_uncertainty} if fit.uncertainty else {})}
    figures = {name: new_figure() for name in plots}
    for name, plot in plots.items():
        plot(fit, figures[name].axes[0])
    return figures


def set_caption(ax: Axes, text: str) -> None:
    set_title(ax, text, loc="left", color=GREY)


def _label(ax: Axes, fit: Fit) -> None:
    method = plain(method_on(fit.optimizer, fit.backend))
    set_caption(ax, f"{format_widths(fit.network.widths)}, {method}")
    ax.set_xlabel("step")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.legend(**LEGEND)
