"""How much of a chip may be used."""

from typing import NamedTuple


class ChipLimits(NamedTuple):
    """The most circuits side by side, and the only qubits to use. None sets no limit."""

    max_copies: int | None = None
    physical_qubits: tuple[int, ...] | None = None
