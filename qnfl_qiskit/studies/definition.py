"""A study as the user wrote it, in YAML or as a mapping, checked key by key."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, create_model

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.data.generators import AMPLITUDES
from qnfl_qiskit.grid import HAAR, grid_options
from qnfl_qiskit.options import Option
from qnfl_qiskit.studies.sources import WHOLE_TARGET, Label, Source, read_source
from qnfl_qiskit.support.errors import InputError, check_choice, check_count, check_nonnegative
from qnfl_qiskit.support.files import user_path
from qnfl_qiskit.support.seeds import resolve_seed
from qnfl_qiskit.support.yaml_files import read_yaml, validated

MAX_POINTS = 10_000
MAX_TRIALS = 10_000_000

_LISTS = (list, tuple, range, np.ndarray)


def _number(value: Any) -> Any:
    """A number in quotes is a number still."""
    if isinstance(_scalar(value), str):
        with suppress(ValueError):
            return int(value) if value.isdigit() else float(value)
    return value


def _is_number(value: Any) -> bool:
    return not isinstance(value, _LISTS) and isinstance(_number(value), int | float | np.number)


def _is_matrix(given: Any) -> bool:
    """As opposed to a list of files, circuits or matrices."""
    first = given[0] if len(given) else None
    return (np.isscalar(first) and not isinstance(first, str)) or (
        isinstance(first, _LISTS) and not any(isinstance(each, _LISTS) for each in first)
    )


def _scalar(value: Any) -> Any:
    if isinstance(value, (*_LISTS, dict)):
        raise InputError("it holds a list or mapping where one value belongs.")
    if isinstance(value, str) and "," in value:
        raise InputError(
            "it holds a comma. Write a list in brackets, as [1, 2], and a number with neither "
            "a decimal comma nor separators."
        )
    return value


def _whole(value: Any) -> Any:
    number = _number(value)
    return int(number) if isinstance(number, float) and number.is_integer() else number  # as 1e5


def _value(option: Option, given: Any) -> Any:
    if option.name == "target" and isinstance(given, str) and given.strip().lower() == HAAR:
        return None
    if given is None or option.type is Path:
        return given
    if option.name == "amplitudes":  # numbers become the text of `--amplitudes`, for a table
        if isinstance(given, _LISTS):
            return ",".join(repr(check_nonnegative("each", _number(each))) for each in given)
        return check_choice(option.name, _scalar(given), AMPLITUDES)
    if option.name == "widths":
        return option.checked(list(map(_whole, given)) if isinstance(given, _LISTS) else given)
    if option.choices is not None:
        return check_choice(option.name, _scalar(given), option.choices())
    value = {int: _whole, float: _number}.get(option.type, _scalar)(given)
    return value if option.check is None else option.check("it", value)


def _values(option: Option, given: Any) -> list[Any] | None:
    """Accept one value or a list. For amplitudes and widths, a list of numbers is one value."""
    if not isinstance(given, _LISTS) or (option.type is Path and _is_matrix(given)):
        return [_value(option, given)]
    if not 0 < len(given) <= MAX_POINTS:
        raise InputError(f"it must list from 1 to {MAX_POINTS:,} values.")
    if option.name in ("amplitudes", "widths") and all(map(_is_number, given)):
        return [_value(option, given)]
    return [_value(option, each) for each in given]


def _schema() -> type[BaseModel]:
    keys: dict[str, Any] = {
        name: (Annotated[list, BeforeValidator(partial(_values, option))], [None])
        for name, option in grid_options().items()
    }
    count = BeforeValidator(lambda value: check_count("it", _whole(value), maximum=MAX_TRIALS))
    keys["repetitions"] = Annotated[int, count], 1
    grid: Any = create_model("Grid", __config__=ConfigDict(extra="forbid"), **keys)
    shared: dict[str, Any] = {"seed": (Any, None), "grids": (list[grid], [])}
    return create_model("Study", __base__=grid, **shared)


@dataclass(frozen=True)
class Grid:
    """A list of values for each key, in which None stands for the default."""

    values: dict[str, list[Any]]
    repetitions: int

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))


@dataclass(frozen=True, eq=False)
class Study:
    """Grids, and what they share. `name` stands for the study in messages."""

    name: str
    grids: list[Grid]
    seed: int | None
    backends: dict[str, Backend]
    sources: dict[Label, Source]

    def adopt_target(self, digest: str | None) -> None:
        """Let a listed target go on with the trials that it has as a folder's one target."""
        targets = {n: each for (key, n), each in self.sources.items() if key == "target"}
        name = next((name for name, each in targets.items() if each.digest == digest), None)
        if name is None or any(None in grid.values["target"] for grid in self.grids):
            return
        for grid in self.grids:
            grid.values["target"] = [None if n == name else n for n in grid.values["target"]]
        self.sources[WHOLE_TARGET] = self.sources.pop(("target", name))


def read_study(study: str | Path | Mapping[str, Any], backends: str | Path | None = None) -> Study:
    """Check a study file, or a mapping with the same keys. Nothing is run or contacted."""
    if isinstance(study, str | Path):
        name, home, content = str(study), user_path(study).parent, read_yaml(study)
    elif isinstance(study, Mapping):
        name, home, content = "The study", Path(), dict(study)
    else:
        raise InputError(f"study must be a file's name or a dict, not {type(study).__name__}.")
    file: Any = validated(_schema(), content, name)
    try:
        seed = None if file.seed is None else resolve_seed(_number(file.seed))
        grids = [_filled(grid, file) for grid in file.grids or [file]]
        _check_size(grids)
        is_listed = any("target" in grid.model_fields_set for grid in file.grids) or (
            isinstance(target := content.get("target"), _LISTS) and not _is_matrix(target)
        )
        sources = _name_sources(grids, home, is_listed)
        return Study(name, grids, seed, _name_backends(grids, backends), sources)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _filled(grid: Any, shared: Any) -> Grid:
    """Take each key from the grid, else from the top of the study."""

    def given(key: str) -> Any:
        return getattr(grid if key in grid.model_fields_set else shared, key)

    return Grid({key: given(key) for key in grid_options()}, given("repetitions"))


def _name_sources(grids: list[Grid], home: Path, lists_targets: bool) -> dict[Label, Source]:
    """Replace the grids' files and objects by their names, and return what each stands for."""
    sources: dict[Label, Source] = {}
    read: dict[int, Source] = {}
    for key in [name for name, option in grid_options().items() if option.type is Path]:
        for grid, values in [(grid, grid.values[key]) for grid in grids]:
            names: list[str | None] = [None] * len(values)
            grid.values[key] = names
            for place, given in enumerate(values):
                if given is not None:
                    source = read[id(given)] = read.get(id(given)) or read_source(key, given, home)
                    names[place] = source.name if lists_targets or key != "target" else None
                    sources[key, names[place]] = source
        read.clear()
    return sources


def _check_size(grids: list[Grid]) -> None:
    points = sum(grid.size for grid in grids)
    trials = sum(grid.size * grid.repetitions for grid in grids)
    if points > MAX_POINTS or trials > MAX_TRIALS:
        raise InputError(
            f"it has {points:,} grid points and {trials:,} trials, and the limits are "
            f"{MAX_POINTS:,} and {MAX_TRIALS:,}. List fewer values, or split it."
        )


def _name_backends(grids: list[Grid], file: str | Path | None) -> dict[str, Backend]:
    """Replace the grids' backends by their names, and return what each name stands for."""
    backends: dict[str, Backend] = {}
    for grid in grids:
        resolved = [resolve_backend(each or "exact", file) for each in grid.values["backend"]]
        grid.values["backend"] = [backend.name for backend in resolved]
        for backend in resolved:
            if backends.setdefault(backend.name, backend).identity != backend.identity:
                raise InputError(f"two different backends are named {backend.name!r}. Rename one.")
    return backends
