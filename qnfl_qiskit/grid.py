"""The keys of a study's grid, and which of them a table or a figure has to name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qnfl_qiskit.options import OPTIONS, Option

Row = Mapping[str, Any]

HAAR, FIXED = "haar", "fixed"
"""What tables show for random targets, and for the one target of a whole study."""
ZERO_RISK = 1e-4
"""The mean risk that training to the default tolerance may leave where 0 is expected."""

TITLE_KEYS = (
    *("structure", "qubits", "rank", "samples", "backend", "optimizer"),
    *("shots", "budget", "data", "ansatz", "noise", "widths"),
)
"""A title names those of these that all its points share."""


def grid_options() -> dict[str, Option]:
    """Return the options that a study may vary, in the order of a table's columns."""
    return {option.name: option for option in OPTIONS if option.is_key}


def varying_keys(rows: Sequence[Row]) -> list[str]:
    """Return the keys in which the rows differ."""
    return [key for key in grid_options() if len({row.get(key) for row in rows}) > 1]


def telling_keys(rows: Sequence[Row], keep: Iterable[str] = ()) -> list[str]:
    """Return varying keys that tell the rows apart, less those that follow from the others.

    The default depth, for one, follows from the data. Keys in `keep` stay if they vary.
    """
    keys = varying_keys(rows)
    for key in reversed(grid_options()):
        others = [other for other in keys if other != key]
        if key not in keep and len(group_by(rows, others)) == len(rows):
            keys = others
    return keys


def group_by(rows: Iterable[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def worded(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:g}"
    return "default" if value is None else str(value)


def describe(row: Row, keys: Iterable[str]) -> str:
    """Return, say, "orthogonal inputs, 3 qubits, rank 2, backend fake_fez"."""
    options = grid_options()
    return ", ".join(
        options[key].phrase.format(name=key, value=worded(value), s="s" * (value != 1))
        for key in keys
        if (value := row.get(key)) is not None
    )


def learns_noise(row: Row) -> bool:
    """A network can make mixed outputs, so it learns their noise. A circuit cannot."""
    return bool(row["widths"] and row["noise"])
