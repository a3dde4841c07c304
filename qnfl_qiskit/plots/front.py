"""The front of error against CNOTs."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qnfl_qiskit.plots.figure import COLORS, GREY, new_axes, new_figure, plain
from qnfl_qiskit.support.display import counted
from qnfl_qiskit.support.errors import InputError

if TYPE_CHECKING:
    from qnfl_qiskit.runs.short_result import ShortResult


def plot_front(result: "ShortResult", ax: Axes | None = None) -> Axes:
    """Draw the least error found at each count of CNOTs, and with a device's noise if known.

    A circuit within the tolerance is a triangle, at the foot if its error is only rounding.
    """
    if not hasattr(result, "front"):
        raise InputError("Only a result of shorten has a front. Give this one to shorten first.")
    ax = new_axes(ax)
    cnots, errors = np.array(result.front).T
    is_exact = errors <= result.tol
    least = min([*errors[~is_exact], *filter(None, result.device_errors)], default=1.0)
    foot = min(least, max(result.tol, least / 10))
    heights = np.where(is_exact & (errors < foot / 30), foot, errors)
    ax.plot(cnots, heights, color=COLORS[0], linewidth=1, drawstyle="steps-post")
    ax.plot(cnots[~is_exact], errors[~is_exact], "o", color=COLORS[0], ms=4, label="without noise")
    if is_exact.any():
        label = f"within {result.tol:g}: {counted(int(cnots[-1]), 'CNOT')}"
        ax.plot(cnots[is_exact], heights[is_exact], "v", color=COLORS[0], ms=8, label=label)
    if (best := result.best_on_device) is not None:
        label = plain(f"on {result.device}, estimated")
        ax.plot(cnots, result.device_errors, "s", color=COLORS[1], ms=4, label=label)
        label = f"best on the device: {counted(best, 'CNOT')}"
        ax.plot(best, min(result.device_errors), "o", color=GREY, mfc="none", ms=13, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=f"CNOTs on {result.coupling}", ylabel="infidelity", yscale="log")
    ax.legend(frameon=False)
    return ax


def run_figures(result: "ShortResult") -> dict[str, Figure]:
    figure = new_figure()
    plot_front(result, figure.axes[0])
    return {"front": figure}
