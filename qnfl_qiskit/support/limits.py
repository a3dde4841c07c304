"""Limits that are checked before anything large is allocated."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import user_path

MAX_SYSTEM_QUBITS = 12
MAX_LINE_QUBITS = 1000
MAX_CIRCUIT_GATES = 5_000_000

_UNCHECKED_BYTES = 2**26
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the files of the limit and of the usage, and the prefix of the statistics.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def is_wide(qubits: int) -> bool:
    """Whether states of so many system qubits are matrix product states, and not vectors."""
    return qubits > MAX_SYSTEM_QUBITS


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs `size` bytes when this process cannot get them."""
    if size <= _UNCHECKED_BYTES:
        return
    available, where = min(_free_memory())
    if size > available:
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and {max(available, 0) / 1e9:,.1f} GB are free{where}. {remedy}"
        )


def require_memory_for_shots(shots: int) -> None:
    """Counting a job's single shots holds three arrays of them."""
    require_memory(3 * 8 * shots, f"A job of {shots:,} shots", "Ask for fewer shots.")


def _free_memory() -> Iterator[tuple[int, str]]:
    """Yield the bytes that are left under each limit, with words that name it."""
    import psutil

    yield psutil.virtual_memory().available, ""
    if not psutil.LINUX:
        return
    process = psutil.Process()
    used = process.memory_info()
    for kind, taken in {psutil.RLIMIT_AS: used.vms, psutil.RLIMIT_DATA: used.data}.items():
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken, " under this process's limit (ulimit)"
    for left in _free_in_cgroups():
        yield left, " under the limit of this container or job (cgroup)"


def _free_in_cgroups() -> Iterator[int]:
    """A limit may be set on any group above this process's own, as Slurm's is on the job."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, prefix = _CGROUP_FILES[controller]
        for group in (Path(own), *Path(own).parents):
            folder = _CGROUP_ROOT / controller / group.relative_to("/")
            with suppress(OSError, ValueError):  # the group is out of sight, or its limit is "max"
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # Cached files count as used, but give way.
                cached = (counts.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                yield left + sum(map(int, cached))


def require_file(path: str | Path, max_bytes: int) -> Path:
    """Return the path of an existing file of at most `max_bytes`."""
    file = user_path(path)
    if file.is_dir():
        raise InputError(f"{file} is a folder, and a file is needed here.")
    if not file.is_file():
        raise InputError(f"{file}: no such file. Check the name and the working folder.")
    if file.stat().st_size > max_bytes:
        raise InputError(
            f"{file} has {file.stat().st_size / 1e6:,.1f} MB, "
            f"and the limit for this kind of file is {max_bytes / 1e6:,.0f} MB."
        )
    return file
