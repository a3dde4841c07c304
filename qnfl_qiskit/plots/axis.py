"""The axis along which a study's figure lays out one grid key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qnfl_qiskit.grid import Row, grid_options, worded
from qnfl_qiskit.plots.figure import plain

# The keys that can lie along an axis, the likeliest first.
AXIS_LABELS = {
    "samples": "training samples $t$",
    "rank": "Schmidt rank $r$",
    "entropy": "entanglement in bits",
    "noise": "share of white noise in the outputs",
    "budget": "shots in all",
    "shots": "shots for each circuit",
    "qubits": "qubits",
    "layers": "layers",
    "restarts": "most restarts",
    "max_iterations": "most steps",
    "tol": "tolerance",
}

_AXIS_CHARACTERS = 42  # so many fit side by side under the narrowest panel


def lay_out_samples(ax: Axes, qubits: int) -> None:
    """Set the paper's axis: 1, 2, 4, ... samples, up to the dimension."""
    sizes = [2**power for power in range(qubits + 1)]
    ax.set_xscale("log", base=2)
    ax.set_xticks(sizes, map(str, sizes))
    ax.set_xlabel(AXIS_LABELS["samples"])


def lay_out_axis(ax: Axes, rows: Sequence[Row], x: str, followers: list[str]) -> dict[Any, float]:
    """Set the scale and ticks, and return where each of the key's values lies.

    The `followers` have one value at each tick, which stands in a line of its own below it.
    """
    at = {row[x]: row for row in rows}
    values = sorted(at, key=lambda value: (value is None, value))
    lines = [[_tick(at[value], key) for key in (x, *followers)] for value in values]
    labels, widths = (
        [plain("\n".join(each)) for each in lines],
        [max(map(len, each)) for each in lines],
    )
    ax.set_xlabel("\n".join([AXIS_LABELS.get(x, x), *followers]))
    if grid_options()[x].type not in (int, float) or None in values:
        is_crowded = len(values) * (max(widths) + 1) > _AXIS_CHARACTERS
        if is_crowded:
            labels = [plain(", ".join(each)) for each in lines]
        ax.set_xticks(range(len(values)), labels, rotation=90 * is_crowded)
        return {value: place for place, value in enumerate(values)}
    places, gaps = np.array(values, float), np.diff(values)
    if values[0] > 0 and values[-1] >= 8 * values[0] and gaps.max() > 2 * gaps.min():
        ax.set_xscale("log")
        places = np.log(places)
    places = (places - places[0]) / (np.ptp(places) or 1) * _AXIS_CHARACTERS
    kept = [0]
    for tick in range(1, len(values)):
        if places[tick] - places[kept[-1]] >= (widths[tick] + widths[kept[-1]]) / 2 + 1:
            kept.append(tick)
    ax.set_xticks([values[tick] for tick in kept], [labels[tick] for tick in kept])
    ax.set_xticks([], minor=True)
    return {value: value for value in values}


def _tick(row: Row, key: str) -> str:
    return "circuit" if key == "widths" and row[key] is None else worded(row[key])
