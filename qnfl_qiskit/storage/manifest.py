"""A folder's manifest: its format, how it is checked, and how older ones are brought up to date."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import write_json

FORMAT_VERSION = 2
RUN_MANIFEST = "run.json"
STUDY_MANIFEST = "study.json"

Stored = TypeVar("Stored")


def _from_format_1(content: dict[str, Any], folder: Path) -> None:
    """Format 2 also adds to the settings, which `Identity` allows for."""
    content["earlier"] = {"format": 1}
    if content["kind"] == "training" and content["results"] is not None:
        unknown = dict.fromkeys(["systematic_error", "misfit", "preparation", "cz"])
        content["results"] |= {"starts": 1, **unknown}
    if content["kind"] == "evaluation" and content["results"] is not None:
        content["results"] |= dict.fromkeys(["risk", "risk_stderr", "preparation"])
    if content["kind"] in ("training", "evaluation") and content["results"] is not None:
        content["results"] |= {"device": None, "side_by_side": 1}
        with suppress(OSError, ValueError, KeyError):
            device = json.loads((folder / "journal" / "device.json").read_bytes())
            content["results"]["device"] = device["name"]
    if content["kind"] == "study" and (target := content["settings"]["target"]):
        record = {"label": ["target", None], "name": "fixed", "digest": target, "qubits": None}
        content["results"] = {"sources": [{**record, "has_outputs": False}]}


# Each turns the content of that format's manifest into the next format's.
_MIGRATIONS: dict[int, Callable[[dict[str, Any], Path], None]] = {1: _from_format_1}


@dataclass
class Manifest:
    """What a folder holds. `settings` and `seed` say which work that is.

    `earlier` says how it began, where that decides which jobs it asks for: in an older `format`, or
    with smaller `budgets`.
    """

    folder: Path
    kind: str
    settings: dict[str, Any]
    seed: int
    versions: dict[str, str]
    results: dict[str, Any] | None = None
    earlier: dict[str, Any] = field(default_factory=dict)

    @property
    def file(self) -> Path:
        return self.folder / (STUDY_MANIFEST if self.kind == "study" else RUN_MANIFEST)

    def record(self, results: Mapping[str, Any] | None) -> None:
        """Write the manifest. Call it after the files that the results refer to are written."""
        if results is not None:
            self.results = {key: value for key, value in results.items() if key != "folder"}
        content = {key: value for key, value in vars(self).items() if key != "folder"}
        write_json(self.file, {"format_version": FORMAT_VERSION, **content})

    def finished_results(self) -> dict[str, Any]:
        if self.results is None:
            raise InputError(
                f"{self.folder} holds a run that has not finished. Repeat its command to go on."
            )
        return self.results

    def restore(self, result: type[Stored], **in_files: Any) -> Stored:
        """Return the recorded results as a dataclass, whose other fields are given."""
        content = {**self.finished_results(), **in_files, "folder": self.folder}
        return _validated(result, content, self.file)


def read_manifest(file: Path) -> Manifest:
    try:
        content = json.loads(file.read_bytes())
        version = content["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{file} has format version {version}, and this qnfl reads up to version "
                f"{FORMAT_VERSION}. Upgrade qnfl-qiskit."
            )
        for step in range(version, FORMAT_VERSION):
            _MIGRATIONS[step](content, file.parent)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(file, str(error)) from None
    return _validated(Manifest, {**content, "folder": file.parent}, file)


def _validated(model: Any, content: Mapping[str, Any], file: Path) -> Any:
    """Build a dataclass from checked values. No default may stand in for one that is missing."""
    from pydantic import ValidationError

    if missing := [each.name for each in fields(model) if each.name not in content]:
        raise _damaged(file, f"it lacks {', '.join(missing)}")
    try:
        return _adapter(model).validate_python([content])[0]
    except ValidationError as error:
        fault = error.errors()[0]
        raise _damaged(file, f"{fault['loc'][1]}: {fault['msg']}") from None


@cache
def _adapter(model: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(list[model], config=ConfigDict(arbitrary_types_allowed=True))


def _damaged(file: Path, cause: str) -> InputError:
    return InputError(
        f"{file} is damaged or was not written by qnfl ({cause}). "
        "Restore it, or use another folder."
    )
