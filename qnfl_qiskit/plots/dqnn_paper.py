"""Figures 3 to 7 of Hiesmayr (arXiv:2212.12906), and two that put them in context."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qnfl_qiskit.plots.dqnn import plot_cost, plot_uncertainty, set_caption
from qnfl_qiskit.plots.figure import COLORS, GREY, LEGEND, MARKERS, new_figure

if TYPE_CHECKING:
    from qnfl_qiskit.dqnn import Fit

Curves = Mapping[str, np.ndarray]

_METHOD = "2-2-2, gradient ascent"
_SETS = {"training": COLORS[0], "validation": COLORS[2]}
_PAPER_ROUNDS = 100


def paper_figures(ascent: Fit, lbfgs: Fit, curves: Curves) -> dict[str, Figure]:
    """Return the figures under their file names, from Example A's fits and the stored curves."""
    return {
        "figure-3": _learning_curves(ascent, lbfgs),
        "figure-4": _unitary_ray(curves),
        "figure-5": _errors(curves),
        "figure-6": _updates(curves),
        "figure-7": _properties_rays(curves),
        "commutators": _commutators(ascent, lbfgs),
        "baseline": _baseline(curves),
    }


def _learning_curves(ascent: Fit, lbfgs: Fit) -> Figure:
    figure = _figure("Example A: learning a unitary", 1, 3, (4.0, 3.6))
    early, *whole = figure.axes
    plot_cost(ascent, early, log=False).set(xlim=(0, _PAPER_ROUNDS), ylim=(0.15, 1.01))
    early.legend(loc="center right", **LEGEND)
    whole[1].sharey(whole[0])
    for ax, fit in zip(whole, (ascent, lbfgs), strict=True):
        plot_cost(fit, ax, log=True).legend().remove()
        ax.minorticks_off()
    return figure


def _unitary_ray(curves: Curves) -> Figure:
    figure = _figure("Example A: the cost along the gradient")
    _ray(figure.axes[0], curves["unitary_ray"], f"{_METHOD}, round {curves['unitary_round']}")
    figure.axes[0].legend(**LEGEND)
    return figure


def _properties_rays(curves: Curves) -> Figure:
    at = curves["stage_rounds"][1]
    figure = _figure(f"Example B: the cost along the gradient ({_METHOD}, round {at})", 1, 2)
    panels = zip(figure.axes, "ab", _SETS, curves["properties_baselines"], strict=True)
    for ax, letter, name, baseline in panels:
        _ray(ax, curves[f"{name}_ray"], f"({letter}) {name}; constant output: {baseline:.3f}")
    figure.axes[0].legend(**LEGEND)
    return figure


def _ray(ax: Axes, ray: np.ndarray, caption: str) -> None:
    lengths, together, *alone = ray
    ax.plot(lengths, together, color="black", lw=2, label="all four perceptrons")
    for p, (costs, color) in enumerate(zip(alone, COLORS, strict=False), start=1):
        ax.plot(lengths, costs, color=color, lw=1.2, label=f"$U_{p}$ alone")
    ax.set(xlabel=r"step length $\varepsilon$", ylabel="cost $C$")
    ax.ticklabel_format(useOffset=False)
    set_caption(ax, caption)


def _errors(curves: Curves) -> Figure:
    title = f"Example B: output minus wanted probability, for each pair ({_METHOD})"
    figure = _figure(title, 2, 3, (3.4, 3.2))
    reach = 1.1 * max(np.abs(curves[f"{name}_errors"]).max() for name in _SETS)
    for index, ax in enumerate(figure.axes):
        row, stage = divmod(index, 3)
        x, y = ((0, 3), (1, 2))[row]
        ax.axhline(0, color=GREY, lw=0.6)
        ax.axvline(0, color=GREY, lw=0.6)
        for (name, color), marker in zip(_SETS.items(), MARKERS, strict=False):
            errors = curves[f"{name}_errors"][stage]
            ax.plot(errors[:, x], errors[:, y], marker, color=color, ms=3, alpha=0.8, label=name)
        ax.set(xlabel=rf"$\Delta p({x:02b})$", ylabel=rf"$\Delta p({y:02b})$", aspect="equal")
        ax.set(xlim=(-reach, reach), ylim=(-reach, reach))
        at, cost = curves["stage_rounds"][stage], curves["stage_costs"][stage]
        set_caption(ax, f"({'ab'[row]}) round {at}, $C$ = {cost:.3f}")
    figure.axes[2].legend(**LEGEND)
    return figure


def _updates(curves: Curves) -> Figure:
    figure = _figure(f"Example B: the 64 updates of $U_1$ ({_METHOD})", 1, 2)
    updates = curves["updates"]
    rounds, stop = np.arange(1, len(updates) + 1), curves["stage_rounds"][1]
    early, whole = figure.axes
    shown = max(3 * stop, 40)
    early.set_prop_cycle(color=COLORS)
    early.plot(rounds[:shown], updates[:shown], lw=0.6, alpha=0.7)
    early.set_yscale("symlog", linthresh=0.01, linscale=2)
    early.set(xlabel="round", ylabel=r"$\delta\lambda_{x,y}$")
    set_caption(early, "each angle, in the first rounds")
    sizes = np.abs(updates)
    whole.semilogy(rounds, sizes.max(axis=1), color=COLORS[1], lw=1, label="largest")
    whole.semilogy(rounds, np.median(sizes, axis=1), color=COLORS[0], lw=1, label="median")
    whole.set(xlabel="round", ylabel=r"$|\delta\lambda_{x,y}|$")
    set_caption(whole, "their size, in all rounds")
    for ax in figure.axes:
        ax.axvline(stop, color=GREY, ls="--", lw=1, label="the paper's cost, 0.91")
    whole.legend(**LEGEND)
    return figure


def _commutators(ascent: Fit, lbfgs: Fit) -> Figure:
    figure = _figure("Example A: the derivatives fall to zero, and the commutators do not", 1, 2)
    figure.axes[1].sharey(figure.axes[0])
    for ax, fit in zip(figure.axes, (ascent, lbfgs), strict=True):
        plot_uncertainty(fit, ax).minorticks_off()
        set_caption(ax, f"optimizer {fit.optimizer}, to $1 - C$ = {fit.loss:.0e}")
    figure.axes[1].legend().remove()
    return figure


def _baseline(curves: Curves) -> Figure:
    figure = _figure("Example B on fresh pairs: only two copies beat a constant output", 1, 2)
    counts = curves["pair_counts"]
    panels = zip(figure.axes, curves["fresh_costs"], curves["ceilings"], strict=True)
    for (ax, (one, two), ceiling), kind in zip(panels, ("pure", "mixed"), strict=True):
        ax.axhline(ceiling, color=COLORS[1], ls=":", label="best channel on two copies")
        ax.semilogx(counts, two[:, 0], "s-", color=COLORS[1], ms=5, label="two copies, 4-2-2")
        ax.semilogx(counts, one[:, 0], "o-", color=COLORS[0], ms=5, label="one copy, 2-2-2")
        ax.semilogx(counts, one[:, 1], "--", color=GREY, label="constant output")
        ax.set(xlabel="training pairs", ylabel="cost $C$")
        set_caption(ax, f"{kind} inputs, optimizer lbfgs")
    figure.axes[0].legend(loc="lower right", **LEGEND)
    return figure


def _figure(
    title: str, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (5.0, 3.8)
) -> Figure:
    figure = new_figure(rows, columns, panel)
    figure.suptitle(title, fontsize="medium")
    return figure
