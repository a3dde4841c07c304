"""One description of a result, shown as text, as HTML in a notebook, or as JSON."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

_TEXT_WIDTH = 96


class Summary(ABC):
    """A result that reads well when printed or left in a bare cell.

    A dataclass that derives from it needs `repr=False`.
    """

    @abstractmethod
    def as_dict(self) -> dict[str, Any]:
        """Return plain values under their Python names, as `--json` prints them."""

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _rows(self) -> Sequence[Sequence[str]]:
        """Return rows of equal length: a label and its value, or a table under its header."""

    def _notes(self) -> Sequence[str]:
        return ()

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
        notes = ["\n" + textwrap.fill(note, _TEXT_WIDTH) for note in self._notes()]
        return "\n".join([self._title(), *lines, *notes])

    def _repr_html_(self) -> str:
        rows = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>" for row in self._rows())
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        return f"<div><b>{html.escape(self._title())}</b><table>{rows}</table>{notes}</div>"


def format_number(value: float) -> str:
    """Show a loss or a risk: four decimals, or three digits when it is tiny."""
    if value == 0:
        return "0"
    return f"{value:.4f}" if 1e-3 <= abs(value) < 1e4 else f"{value:.2e}"


def counted(count: int, noun: str) -> str:
    """Return "1 sample" or "3 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def device_time(seconds: float, device: str | None) -> str:
    """Qiskit names its models of devices `fake_`, and those charge nothing."""
    return f"{seconds:,.1f} s of device time" + " (estimated)" * str(device).startswith("fake_")


def _html_cell(text: str) -> str:
    return f'<td style="text-align:left">{html.escape(text)}</td>'


def method_on(optimizer: str, backend: str) -> str:
    """Return, say, "optimizer lbfgs, backend exact"."""
    return f"optimizer {optimizer}, backend {backend}"
