"""Figures of a paper's size, made and saved without touching Matplotlib's global state."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qnfl_qiskit.support.files import atomic_file

# Okabe and Ito's palette, which colour-blind readers can tell apart; markers do so in print.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#595959"

_PANEL_INCHES = (5.0, 3.6)
_PNG_DPI = 200


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = _PANEL_INCHES
) -> Figure:
    """Return a figure for a file, which pyplot does not know. Its panels are `figure.axes`."""
    figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
    figure.subplots(rows, columns)
    for ax in figure.axes:
        _style(ax)
    return figure


def new_axes(ax: Axes | None = None) -> Axes:
    """Return the user's axes untouched, or new ones from pyplot, which a notebook shows."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_PANEL_INCHES, layout="constrained").add_subplot()
        _style(ax)
    return ax


def save_figure(figure: Figure, path: str | Path) -> list[Path]:
    """Write `path`.png and `path`.pdf, each whole or not at all, and return their paths."""
    from matplotlib import rc_context

    png, pdf = Path(f"{path}.png"), Path(f"{path}.pdf")
    with atomic_file(png) as file:
        figure.savefig(file, format="png", dpi=_PNG_DPI)
    figure.set_layout_engine("none")  # the layout stands, and finding it again takes as long
    # Publishers refuse the default Type 3 fonts; without a date, equal figures are equal files.
    with atomic_file(pdf) as file, rc_context({"pdf.fonttype": 42}):
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return [png, pdf]


def plain(text: str) -> str:
    """Keep Matplotlib from reading a user's text, such as a backend's name, as mathematics."""
    return text.replace("$", r"\$")


def _style(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)


def save_figures(figures: dict[str, Figure], folder: Path) -> list[Path]:
    return [path for name, one in figures.items() for path in save_figure(one, folder / name)]
