"""Finding, naming and claiming the folder of one piece of work."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path

from qnfl_qiskit import __version__
from qnfl_qiskit.storage.identity import Identity, digest
from qnfl_qiskit.storage.manifest import RUN_MANIFEST, STUDY_MANIFEST, Manifest, read_manifest
from qnfl_qiskit.support.errors import InputError, RunError
from qnfl_qiskit.support.files import PARTIAL_SUFFIX, user_path
from qnfl_qiskit.support.seeds import Seed, resolve_seed

_LOCK = ".lock"
_RUNS = Path("qnfl-runs")
_PROGRESS = (
    "journal/job-*.json",
    "journal/request-*.npz",
    "checkpoint/*.npz",
    "parameters.npy",
    "network.npz",
)
_PREPARED = ("ansatz.qpy", "data.npz", "target.npy", "target.qpy", "training.npz", "validation.npz")
_LIBRARIES = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy", "scipy", "numba")

_covered: ContextVar[Path | None] = ContextVar("covered", default=None)


def find_folder(path: str | Path) -> Manifest | None:
    """Read the folder's manifest, if it has one."""
    files = (user_path(path) / name for name in (RUN_MANIFEST, STUDY_MANIFEST))
    return next((read_manifest(file) for file in files if file.is_file()), None)


def open_folder(path: str | Path) -> Manifest:
    """Read the manifest of a folder that must have one."""
    manifest = find_folder(path)
    if manifest is None:
        is_folder = user_path(path).is_dir()
        cause = f"holds no {RUN_MANIFEST} or {STUDY_MANIFEST}" if is_folder else "is no folder"
        raise InputError(f"{path} {cause}. Give the folder that was named with --out.")
    return manifest


@contextmanager
def claim_folder(path: str | Path, kind: str, identity: Identity, seed: Seed) -> Iterator[Manifest]:
    """Start this work in the folder or take it up again, and keep other processes out meanwhile.

    Without a seed, the folder's own is used. A folder that holds anything else is refused.
    """
    path = user_path(path)
    seed = None if seed is None else resolve_seed(seed)
    # Checked before locking too, so that a refused folder does not gain a lock file.
    _own_work(path, kind, identity, seed)
    path.mkdir(parents=True, exist_ok=True)
    with nullcontext() if _covered.get() in path.parents else _locked(path):
        manifest = _own_work(path, kind, identity, seed)
        if manifest is None:
            manifest = Manifest(path, kind, identity.as_stored(), resolve_seed(seed), _versions())
            manifest.record(None)
        manifest.settings = identity.as_stored()  # with any details that an older format lacked
        yield manifest


@contextmanager
def covering_its_runs(study: Path) -> Iterator[None]:
    """Let a claimed folder's lock do for the runs inside, of which thousands may be open."""
    token = _covered.set(study)
    try:
        yield
    finally:
        _covered.reset(token)


@contextmanager
def claim_run(path: str | Path, kind: str, identity: Identity, seed: Seed) -> Iterator[Manifest]:
    """Claim the folder, and free it again if new work is refused or given up before any progress.

    Otherwise it would turn away the corrected command, say with a smaller budget, as other work.
    """
    is_new = not (user_path(path) / RUN_MANIFEST).exists()
    with claim_folder(path, kind, identity, seed) as manifest:
        try:
            yield manifest
        except (InputError, RunError, KeyboardInterrupt):
            folder = manifest.folder
            has_progress = any(file for pattern in _PROGRESS for file in folder.glob(pattern))
            if is_new and manifest.results is None and not has_progress:
                shutil.rmtree(folder / "journal", ignore_errors=True)
                for name in (*_PREPARED, RUN_MANIFEST):
                    (folder / name).unlink(missing_ok=True)
            raise


def default_folder(
    kind: str, identity: Identity, parent: Path | None = None, **seed: int | None
) -> Path:
    """Name a folder from the work, so that the same command finds it again."""
    parent = parent or _RUNS
    path = parent / f"{kind}-{digest({**identity.settings, **seed}, 10)}"
    if identity.details and (held := find_folder(path)) and identity.differences(held.settings):
        return parent / f"{kind}-{digest({**identity.as_stored(), **seed}, 10)}"
    return path


def paid_folder(kind: str, identity: Identity, seed: int | None) -> Path:
    """Name a paid run's folder. Giving the seed that a run drew finds that run again."""
    unseeded = default_folder(kind, identity, seed=None)
    if (earlier := find_folder(unseeded)) is not None and earlier.seed == seed:
        return unseeded
    return default_folder(kind, identity, seed=seed)


def seed_for(out: Path | None, seed: int | None) -> int:
    """Return the seed that was given, else the folder's, else a fresh one."""
    if seed is None and out is not None and (manifest := find_folder(out)) is not None:
        return manifest.seed
    return resolve_seed(seed)


def _locked(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock, Timeout

    try:  # the system releases the lock if the process dies
        return FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{path} is in use by another qnfl process. Wait for it, or use another folder."
        ) from None


def _own_work(path: Path, kind: str, identity: Identity, seed: int | None) -> Manifest | None:
    """Return the manifest if the folder holds this work and None if it is free; refuse all else."""
    remedy = "Nothing was changed. Choose another folder."
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, not a folder. {remedy}")
    held = find_folder(path)
    if held is None:
        if any(not _is_litter(entry.name) for entry in path.glob("*")):
            raise InputError(f"{path} already holds files that are not qnfl's. {remedy}")
        return None
    if held.kind != kind:
        raise InputError(f"{path} holds different work (a {held.kind}, not a {kind}). {remedy}")
    asked = identity | Identity({"seed": held.seed if seed is None else seed})
    if differences := asked.differences({**held.settings, "seed": held.seed}):
        raise InputError(f"{path} holds different work: {'; '.join(differences)}. {remedy}")
    return held


def _is_litter(name: str) -> bool:
    return name in (_LOCK, ".DS_Store") or (name[0] == "." and name.endswith(PARTIAL_SUFFIX))


@cache
def _versions() -> dict[str, str]:
    return {"qnfl-qiskit": __version__, **{name: version(name) for name in _LIBRARIES}}
