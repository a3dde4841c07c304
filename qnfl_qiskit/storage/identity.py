"""What makes two pieces of work the same. Folders and studies ask here, and nowhere else."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_DEEPEST = 8
_DIGEST = re.compile(r"(?<![\w.])[0-9a-f]{16}\b")


@dataclass(frozen=True)
class Identity:
    """All that can change a result, but for the seed.

    Default folders are named from `settings`, so a new option enters them only where it differs
    from its default. `details` are what format 1 did not record: they tell work apart wherever a
    folder holds them, and leave its name alone.
    """

    settings: Mapping[str, Any]
    details: Mapping[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Identity") -> "Identity":
        return Identity({**self.settings, **other.settings}, {**self.details, **other.details})

    def as_stored(self) -> dict[str, Any]:
        return json.loads(json.dumps({**self.settings, **self.details}))

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        """Say how the work that was stored differs from this."""
        asked = self.as_stored()
        keys = (key for key in {**stored, **asked} if key in stored or key not in self.details)
        return [line for key in keys for line in _differences(key, stored.get(key), asked.get(key))]


def _differences(name: str, there: Any, here: Any) -> list[str]:
    if there == here:
        return []
    if isinstance(there, dict) and isinstance(here, dict):
        if there.get("name") != here.get("name"):  # then the other keys do not compare
            return _differences(name, there.get("name"), here.get("name"))
        return [
            line
            for key in {**there, **here}
            for line in _differences(f"{name}.{key}", there.get(key), here.get(key))
        ]
    if all(_DIGEST.search(str(each)) for each in (there, here)):
        return [f"{name} is not the same"]
    return [f"{name} is {there} there and {here} here"]


def digest(content: Any, length: int = 16) -> str:
    """Identify plain values."""
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def fingerprint(*arrays: np.ndarray) -> str:
    """Identify arrays. Rounding hides the last digits, in which machines differ."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(str(array.shape).encode())
        hashed.update((np.round(array, 8) + 0.0).tobytes())  # adding 0.0 clears -0.0
    return hashed.hexdigest()[:16]


def contents(value: Any, depth: int = _DEEPEST) -> Any:
    """Return what a user's object holds as plain values, which are the same in every process."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray | np.number) and value.dtype.kind in "iufc":
        return fingerprint(np.asarray(value))
    if depth and isinstance(value, Mapping):
        return {str(key): contents(each, depth - 1) for key, each in value.items()}
    if depth and isinstance(value, list | tuple):
        return [contents(each, depth - 1) for each in value]
    if depth and hasattr(value, "__code__"):
        # Lists that a function has captured are mostly logs, which grow while it runs.
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        numbers = [each for each in captured if isinstance(each, int | float | str)]
        code = value.__code__
        return contents([code.co_names, code.co_consts, value.__defaults__, numbers], depth - 1)
    if depth and hasattr(value, "co_consts"):
        return contents([value.co_names, value.co_consts], depth - 1)
    attributes = getattr(value, "__dict__", None) if depth else None
    return [type(value).__name__, contents(attributes, depth // 2)]
