"""Figures of a paper's size, made and saved without touching Matplotlib's global state."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from qnfl_qiskit.support.files import atomic_file

# Okabe and Ito's palette, which colour-blind readers can tell apart; markers do so in print.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#595959"
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small"}
SMALLEST_LOSS = 1e-16
"""Below this a loss is rounding, and can be 0, which a logarithmic axis cannot show."""

_PANEL_INCHES = (5.0, 3.6)
_PNG_DPI = 200
_SAVING: Any = {
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = _PANEL_INCHES
) -> Figure:
    """Return a figure for a file, which pyplot does not know. Its panels are `figure.axes`."""
    figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
    figure.subplots(rows, columns)
    for ax in figure.axes:
        _style(ax)
    return figure


def new_axes(ax: Axes | None = None, inches: tuple[float, float] = _PANEL_INCHES) -> Axes:
    """Return the user's axes untouched, or new ones from pyplot, which a notebook shows."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=inches, layout="constrained").add_subplot()
        _style(ax)
    return ax


def set_title(ax: Axes, text: str, **style: Any) -> None:
    """Fix the height, which Matplotlib would find by measuring all tick labels at each drawing."""
    ax.set_title(text, y=1, fontsize="medium", **style)


def save_figures(figures: dict[str, Figure], folder: Path) -> list[Path]:
    return [path for name, one in figures.items() for path in save_figure(one, folder / name)]


def save_figure(figure: Figure, path: Path) -> list[Path]:
    """Write `path`.png and `path`.pdf, each whole or not at all, and return their paths."""
    png, pdf = Path(f"{path}.png"), Path(f"{path}.pdf")
    FigureCanvasAgg(figure)
    figure.set_dpi(_PNG_DPI)
    with rc_context(_SAVING):
        # While a figure has a layout engine, each file takes a layout and two drawings.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        figure.set_layout_engine(None)
        with atomic_file(png) as file:
            figure.savefig(file, format="png", dpi=_PNG_DPI)
        with atomic_file(pdf) as file:  # without a date, equal figures are equal files
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return [png, pdf]


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text, such as a backend's name, as mathematics."""
    return text.replace("$", r"\$")


def _style(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
