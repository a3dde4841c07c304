"""The keys of a study's grid, and which of them a table or a figure has to name."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qnfl_qiskit.support.display import counted

Row = Mapping[str, Any]

DATA_KEYS = ("structure", "qubits", "rank", "samples", "amplitudes")
METHOD_KEYS = ("backend", "optimizer", "overlap", "shots", "budget", "tol", "max_iterations")
GRID_KEYS = (*DATA_KEYS, *METHOD_KEYS, "topology", "layers")


def varying_keys(rows: Sequence[Row]) -> list[str]:
    """Return the keys in which the rows differ."""
    return [key for key in GRID_KEYS if len({row[key] for row in rows}) > 1]


def telling_keys(rows: Sequence[Row], keep: Iterable[str] = ()) -> list[str]:
    """Return varying keys that tell the rows apart, less those that follow from the others.

    The default depth, for one, follows from the data. Keys in `keep` stay if they vary.
    """
    keys = varying_keys(rows)
    for key in reversed(GRID_KEYS):
        others = [other for other in keys if other != key]
        if key not in keep and len(group_by(rows, others)) == len(rows):
            keys = others
    return keys


def group_by(rows: Iterable[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def describe(row: Row, keys: Iterable[str]) -> str:
    """Return, say, "orthogonal, 3 qubits, rank 2, fake_fez"."""
    return ", ".join(_phrase(key, row[key]) for key in keys if row[key] is not None)


def _phrase(key: str, value: Any) -> str:
    if key in ("structure", "backend", "optimizer", "overlap", "topology"):
        return value
    if key in ("qubits", "samples", "layers", "shots"):
        return counted(value, key[:-1])
    return f"{key} {value:,}" if isinstance(value, int) else f"{key} {value}"
