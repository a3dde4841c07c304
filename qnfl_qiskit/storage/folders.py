"""Folders that hold one piece of work, under a manifest with a format version."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qnfl_qiskit import __version__
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import PARTIAL_SUFFIX, user_path, write_json
from qnfl_qiskit.support.seeds import Seed, resolve_seed

FORMAT_VERSION = 1
RUN_MANIFEST = "run.json"
STUDY_MANIFEST = "study.json"

_LOCK = ".lock"
_LIBRARIES = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy", "scipy", "numba")


@dataclass
class WorkFolder:
    """A folder and its manifest. `settings` and `seed` say which work it holds."""

    path: Path
    kind: str
    settings: dict[str, Any]
    seed: int
    versions: dict[str, str]
    results: dict[str, Any] | None = None

    def record(self, results: Mapping[str, Any] | None) -> None:
        """Write the manifest. Call it after the files that the results refer to are written."""
        self.results = None if results is None else dict(results)
        name = STUDY_MANIFEST if self.kind == "study" else RUN_MANIFEST
        content = {key: value for key, value in vars(self).items() if key != "path"}
        write_json(self.path / name, {"format_version": FORMAT_VERSION, **content})

    def finished_results(self) -> dict[str, Any]:
        if self.results is None:
            raise InputError(
                f"{self.path} holds a run that has not finished. Repeat its command to go on."
            )
        return self.results


def find_folder(path: str | Path) -> WorkFolder | None:
    """Read the folder's manifest, if it has one."""
    path = user_path(path)
    for manifest in (path / RUN_MANIFEST, path / STUDY_MANIFEST):
        if not manifest.is_file():
            continue
        try:
            content = json.loads(manifest.read_bytes())
            stored_version = content.pop("format_version")
            if stored_version == FORMAT_VERSION:
                return WorkFolder(path, **content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{manifest} is damaged or was not written by qnfl ({error}). "
                "Restore it, or use another folder."
            ) from None
        raise InputError(
            f"{manifest} has format version {stored_version}, and this qnfl reads version "
            f"{FORMAT_VERSION}. Upgrade qnfl-qiskit."
        )
    return None


def open_folder(path: str | Path) -> WorkFolder:
    """Read the manifest of a folder that must have one."""
    folder = find_folder(path)
    if folder is None:
        is_folder = user_path(path).is_dir()
        cause = f"holds no {RUN_MANIFEST} or {STUDY_MANIFEST}" if is_folder else "is no folder"
        raise InputError(f"{path} {cause}. Give the folder that was named with --out.")
    return folder


@contextmanager
def claim_folder(
    path: str | Path, kind: str, settings: Mapping[str, Any], seed: Seed
) -> Iterator[WorkFolder]:
    """Start this work in the folder or take it up again, and keep other processes out meanwhile.

    Without a seed, the folder's own is used. A folder that holds anything else is refused.
    """
    path = user_path(path)
    settings = json.loads(json.dumps(settings))
    seed = None if seed is None else resolve_seed(seed)
    # Checked before locking too, so that a refused folder does not gain a lock file.
    _own_work(path, kind, settings, seed)
    path.mkdir(parents=True, exist_ok=True)
    with lock_folder(path):
        folder = _own_work(path, kind, settings, seed)
        if folder is None:
            folder = WorkFolder(path, kind, settings, resolve_seed(seed), _library_versions())
            folder.record(None)
        yield folder


@contextmanager
def lock_folder(path: Path) -> Iterator[None]:
    """Hold the folder's lock, which the system releases if the process dies."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{path} is in use by another qnfl process. Wait for it, or use another folder."
        ) from None
    with held:
        yield


def default_folder(kind: str, settings: Mapping[str, Any]) -> Path:
    """Name a folder from the settings, so that the same command finds it again."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return Path("qnfl-runs") / f"{kind}-{digest[:10]}"


def _own_work(
    path: Path, kind: str, settings: dict[str, Any], seed: int | None
) -> WorkFolder | None:
    """Return the folder if it holds this work and None if it is free; refuse all else."""
    remedy = "Nothing was changed. Choose another folder."
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, not a folder. {remedy}")
    folder = find_folder(path)
    if folder is None:
        if any(not _is_litter(entry.name) for entry in path.glob("*")):
            raise InputError(f"{path} already holds files that are not qnfl's. {remedy}")
        return None
    if folder.kind != kind:
        raise InputError(f"{path} holds different work (a {folder.kind}, not a {kind}). {remedy}")
    stored = {**folder.settings, "seed": folder.seed}
    asked = {**settings, "seed": folder.seed if seed is None else seed}
    differences = [
        f"{key} is {stored.get(key)} there and {asked.get(key)} here"
        for key in {**stored, **asked}
        if stored.get(key) != asked.get(key)
    ]
    if differences:
        raise InputError(f"{path} holds different work: {'; '.join(differences)}. {remedy}")
    return folder


def _is_litter(name: str) -> bool:
    return name in (_LOCK, ".DS_Store") or (name[0] == "." and name.endswith(PARTIAL_SUFFIX))


@cache
def _library_versions() -> dict[str, str]:
    return {"qnfl-qiskit": __version__, **{name: version(name) for name in _LIBRARIES}}
