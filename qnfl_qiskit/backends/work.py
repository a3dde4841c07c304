"""The circumstances of a piece of work, as opposed to the options that define it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qnfl_qiskit.support.seeds import Seed

Confirm = Callable[[Any], bool]


@dataclass
class Wallet:
    """What may be spent, and who is asked first. A cap of None is left to the backend."""

    max_qpu_seconds: float | None = None
    confirm: Confirm | None = None
    max_shots: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any], confirm: Confirm | None) -> Wallet:
        return cls(options.get("max_qpu_seconds"), confirm, options.get("max_shots"))


@dataclass(frozen=True)
class Work:
    """`folder` takes the journal of paid jobs, and the checkpoints of free ones."""

    seed: Seed = None
    folder: Path | None = None
    progress: bool | None = None
    wallet: Wallet = field(default_factory=Wallet)
