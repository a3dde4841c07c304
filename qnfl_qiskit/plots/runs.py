"""Figures of one training."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qnfl_qiskit.plots.figure import (
    COLORS,
    GREY,
    SMALLEST_LOSS,
    new_axes,
    new_figure,
    plain,
    set_title,
)
from qnfl_qiskit.support.display import format_number, method_on

if TYPE_CHECKING:
    from qnfl_qiskit.training.result import TrainingResult

PHASES_PANEL = (3.4, 3.5)


def plot_loss(result: "TrainingResult", ax: Axes | None = None) -> Axes:
    """Draw the loss at each step. Several runs can share the axes."""
    ax = new_axes(ax)
    losses = np.array(result.history)
    label = plain(method_on(result.optimizer, result.backend))
    marker = "." if len(losses) < 60 else None
    if result.shots:  # a measured loss can be 0 or negative
        (line,) = ax.plot(losses, marker=marker, label=label)
        color = line.get_color()
        ax.errorbar(len(losses) - 1, result.loss, result.stderr, color=color, capsize=3)
        ax.axhline(result.noise_floor, color=color, linestyle=":", label="its noise floor")
    else:
        (line,) = ax.semilogy(np.maximum(losses, SMALLEST_LOSS), marker=marker, label=label)
    if result.floor:
        ax.axhline(result.floor, color=GREY, linestyle="-.", lw=1, label="floor of the pairs")
    if held_out := result.series["validation"]:
        steps, values = np.array(held_out).T
        style = {"color": line.get_color(), "linestyle": "--", "label": "its held-out loss"}
        ax.semilogy(steps, np.maximum(values, SMALLEST_LOSS), **style)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="step", ylabel="loss")
    ax.legend(frameon=False)
    return ax


def plot_phases(result: "TrainingResult", ax: Axes | None = None) -> Axes:
    """Draw each sample's overlap of expected and trained output, in the complex plane.

    Training brings them to the unit circle, and the risk is low only where they also line up.
    """
    ax = new_axes(ax)
    data = result.data
    overlaps = np.einsum(
        "tdm,tdm->t", data.output_matrices.conj(), result.unitary @ data.input_matrices
    )
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    ax.plot(circle.real, circle.imag, color=GREY, linewidth=0.8)
    for overlap in overlaps:
        ax.plot([0, overlap.real], [0, overlap.imag], color=COLORS[0], linewidth=1.2)
    ax.plot(overlaps.real, overlaps.imag, "o", color=COLORS[0], markeredgecolor="white", ms=7)
    risk = "" if result.risk is None else f"risk {format_number(result.risk)}\n"
    set_title(ax, plain(f"{risk}{method_on(result.optimizer, result.backend)}"))
    ax.set(xlabel="real part", ylabel="imaginary part", aspect="equal")
    ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1], xlim=(-1.15, 1.15), ylim=(-1.15, 1.15))
    return ax


def run_figures(result: "TrainingResult") -> dict[str, Figure]:
    loss, phases = new_figure(), new_figure(panel=(4.0, 4.2))
    plot_loss(result, loss.axes[0])
    if not result.data.has_phases:
        return {"loss": loss}
    plot_phases(result, phases.axes[0])
    phases.suptitle("Each sample's overlap of\nexpected and trained output", fontsize="medium")
    return {"loss": loss, "phases": phases}
