"""A chip with the places that circuits ran on, coloured by the noise that was measured there."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from qnfl_qiskit.backends.packing.chip import ChipMap, Tiling
from qnfl_qiskit.plots.figure import new_figure, plain, set_title
from qnfl_qiskit.runs.place_noise import PlaceNoise, place_noise
from qnfl_qiskit.support.display import counted

_MOST_PANELS, _COLUMNS = 6, 3
_COLORMAP = colormaps["viridis_r"]
_IDLE = "0.85"


def chip_figures(
    chip: ChipMap | None, noise: Mapping[int, PlaceNoise], name: str = "chip"
) -> dict[str, Figure]:
    """Return a figure with a panel for each of the most used shapes, or none without places."""

    def shots_on(tiling: Tiling) -> int:
        return sum(noise[number].shots for number in tiling.places.keys() & noise)

    used = sorted(filter(shots_on, chip.tilings if chip else ()), key=shots_on)[-_MOST_PANELS:]
    if chip is None or not used:
        return {}
    used.sort(key=lambda tiling: tiling.footprint.size)
    columns = 2 if len(used) == 4 else min(len(used), _COLUMNS)
    figure = new_figure(-(-len(used) // columns), columns, panel=(4.2, 4.1))
    panels, scale = list(figure.axes), Normalize(0, max(each.noise for each in noise.values()))
    for ax in panels:
        ax.set_aspect("equal")
        ax.set_axis_off()
    for ax, tiling in zip(panels, used, strict=False):
        _draw(ax, chip, tiling, noise, scale)
    bar = figure.colorbar(ScalarMappable(scale, _COLORMAP), ax=panels, shrink=0.7)
    bar.set_label("shots with an error, fitted to the counts")
    bar.ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.suptitle(plain(f"The places on {chip.device}"), fontsize="medium")
    return {name: figure}


def run_chip_figures(folder: Path, result: Any) -> dict[str, Figure]:
    """Return the figure of a finished training, if its circuits ran side by side."""
    chip = ChipMap.read(folder)
    return chip_figures(chip, place_noise(result) if chip else {})


def qubit_positions(qubits: int, couplers: list[tuple[int, int]]) -> np.ndarray:
    """Lay out a chip whose qubits are numbered row by row, as IBM's are.

    A row is a run of coupled neighbours. It hangs below the qubit that first couples to it.
    """
    above = defaultdict(list)
    for low, high in sorted(couplers):
        above[high].append(low)
    starts = [qubit for qubit in range(qubits) if qubit - 1 not in above[qubit]]
    positions = np.zeros((qubits, 2))
    for row in np.split(np.arange(qubits), starts[1:]):
        links = [(low, high) for high in row for low in above[high] if low < row[0]]
        low, high = links[0] if links else (max(row[0] - 1, 0), row[0])
        x, y = positions[low] if links else (0, positions[: row[0], 1].min(initial=1))
        positions[row] = np.column_stack([x + row - high, np.full(len(row), y - 1)])
    return positions


def _draw(
    ax: Axes, chip: ChipMap, tiling: Tiling, noise: Mapping[int, PlaceNoise], scale: Normalize
) -> None:
    at, couplers = qubit_positions(chip.qubits, chip.couplers), set(chip.couplers)
    ax.add_collection(LineCollection(list(at[chip.couplers]), colors=_IDLE, lw=1, zorder=1))
    ax.scatter(at[:, 0], at[:, 1], s=14, color=_IDLE, zorder=2)
    numbers = sorted(tiling.places.keys() & noise)
    for number in numbers:
        qubits, share = sorted(tiling.places[number]), noise[number].noise
        color = _COLORMAP(scale(share))
        inside = [at[list(pair)] for pair in combinations(qubits, 2) if pair in couplers]
        ax.add_collection(LineCollection(inside, colors=color, lw=3.5, zorder=3))
        ax.scatter(at[qubits, 0], at[qubits, 1], s=42, color=color, zorder=4)
        middle = np.linalg.norm(at[qubits] - at[qubits].mean(axis=0), axis=1).argmin()
        ax.annotate(
            f"{share:.0%}", at[qubits[middle]], (4, 4), textcoords="offset points", fontsize=7
        )
    size = counted(tiling.footprint.size, "qubit")
    set_title(ax, f"{counted(len(numbers), 'place')} of {size}")
