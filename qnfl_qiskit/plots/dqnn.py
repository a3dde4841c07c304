"""A dissipative network's cost and uncertainty relations through training."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qnfl_qiskit.plots.figure import COLORS, GREY, new_axes, new_figure
from qnfl_qiskit.support.display import method_on
from qnfl_qiskit.support.errors import InputError

if TYPE_CHECKING:
    from qnfl_qiskit.dqnn import Fit

# Below this, 1 - cost is rounding, and can be 0, which a logarithmic axis cannot show.
_SMALLEST_LOSS = 1e-16
_NEARLY_PERFECT = 0.999
_RELATIONS = {
    "commutator_norm": (r"$\Vert[G, r]\Vert$, median", COLORS[2], "-"),
    "robertson_product": (r"Robertson: $\Delta G\,\Delta r$, median", COLORS[0], "-"),
    "robertson_bound": (r"its bound $|t_k|/2$, median", COLORS[0], "--"),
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
        return np.maximum(1 - np.array(cost), _SMALLEST_LOSS) if log else np.array(cost)

    training = "training, from counts" if fit.shots else "training"
    sets = [
        (training, fit.training, fit.history, fit.baseline, COLORS[0]),
        ("validation", fit.validation, fit.validation_history, fit.validation_baseline, COLORS[2]),
    ]
    for name, pairs, history, baseline, color in sets:
        if pairs is not None and baseline is not None:
            ax.plot(shown(history), color=color, label=f"{name}, {pairs.size:,} pairs")
            label = f"constant output, $C$ = {baseline:.3f}"
            ax.axhline(float(shown(baseline)), color=color, ls="--", lw=1, label=label)
    if (fit.identity_baseline or 0) > fit.baseline:
        label = f"doing nothing, $C$ = {fit.identity_baseline:.3f}"
        ax.axhline(float(shown(fit.identity_baseline or 0)), color=GREY, ls="-.", lw=1, label=label)
    if (fit.ceiling or 1) < 1:
        label = f"any channel at best, $C$ = {fit.ceiling:.3f}"
        ax.axhline(float(shown(fit.ceiling or 1)), color=GREY, ls=":", lw=1, label=label)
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
    ax.set_title(text, loc="left", fontsize="medium", color=GREY)


def _label(ax: Axes, fit: Fit) -> None:
    from qnfl_qiskit.widths import format_widths

    set_caption(ax, f"{format_widths(fit.network.widths)}, {method_on(fit.optimizer, fit.backend)}")
    ax.set_xlabel("round" if fit.optimizer == "ascent" else "step")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.legend(fontsize="small", frameon=False)
