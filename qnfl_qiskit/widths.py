"""The widths of a dissipative network's layers, and their limits."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from qnfl_qiskit.support.errors import InputError, check_count
from qnfl_qiskit.support.limits import require_memory

MAX_WIDTH = 6
MAX_NEIGHBOURS = 10
MAX_LAYERS = 100
# Wider layers take seconds to synthesize, and their circuits are far beyond any device.
MAX_CIRCUIT_WIDTH = 4

_SHOWN_LAYERS = 10


def check_widths(widths: object) -> tuple[int, ...]:
    """Return the widths that a sequence, or a text such as "2-3-2" or "2, 3, 2", stands for."""
    if isinstance(widths, str):
        parts = re.split(r"\s*[-\u2013,;x\s]\s*", widths.strip("()[] ").lower())
        widths = map(int, parts) if all(re.fullmatch(r"\d{1,9}", p) for p in parts) else None
    if not isinstance(widths, Iterable):
        raise InputError("widths must list the qubits of each layer, such as 2-3-2.")
    given = islice(widths, MAX_LAYERS + 1)
    checked = tuple(check_count("each of the widths", width, 1, MAX_WIDTH) for width in given)
    if not 2 <= len(checked) <= MAX_LAYERS:
        raise InputError(
            f"widths must list 2 to {MAX_LAYERS} layers, from input to output, such as 2-3-2."
        )
    sizes = [before + after for before, after in pairwise(checked)]
    if max(sizes) > MAX_NEIGHBOURS:
        raise InputError(
            f"widths {format_widths(checked)}: two neighbouring layers may have {MAX_NEIGHBOURS} "
            f"qubits together, and these have {max(sizes)}. Use narrower layers."
        )
    require_memory(
        sum(48 * 4**size for size in sizes), "This network", "Use fewer or narrower layers."
    )
    return checked


def default_widths(inputs: int, outputs: int, for_any_channel: bool) -> tuple[int, ...]:
    """One hidden layer: as wide as the output, or wide enough to make any channel."""
    widest = min(MAX_WIDTH, MAX_NEIGHBOURS - max(inputs, outputs))
    hidden = min(inputs + max(1, outputs - 1), widest) if for_any_channel else outputs
    return check_widths((inputs, hidden, outputs))


def format_widths(widths: Sequence[int]) -> str:
    """Return "2-3-2", with the middle of a long list left out."""
    if len(widths) > _SHOWN_LAYERS:
        return f"{widths[0]}-{widths[1]}-...-{widths[-1]} ({len(widths)} layers)"
    return "-".join(map(str, widths))


def has_circuit(widths: Sequence[int]) -> bool:
    """Whether every perceptron is narrow enough for its gates to be of use."""
    return max(widths[:-1]) <= MAX_CIRCUIT_WIDTH


def stack_shapes(widths: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return, for each layer after the input, the shape of its stack of matrices L."""
    return [(after, 2 ** (before + 1), 2 ** (before + 1)) for before, after in pairwise(widths)]
