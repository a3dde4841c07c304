import sys
from types import SimpleNamespace

import psutil
import pytest

from qnfl_qiskit.support import limits
from qnfl_qiskit.support.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these limits")

GB = 10**9


@pytest.fixture(autouse=True)
def large_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100 * GB))
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)


def assert_free(gigabytes, words):
    limits.require_memory((gigabytes - 0.1) * GB, "This", "")
    with pytest.raises(InputError, match=rf"{gigabytes}\.0 GB are free{words}"):
        limits.require_memory((gigabytes + 0.1) * GB, "This", "")


def test_without_a_limit_the_machines_memory_counts():
    assert_free(100, r"\.")


@pytest.mark.parametrize(("kind", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_limit_of_the_process_counts(kind, usage):
    process, kind = psutil.Process(), getattr(psutil, kind)
    soft, hard = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), usage) + 2 * GB, hard))
    try:
        assert_free(2, ".*ulimit")
    finally:
        process.rlimit(kind, (soft, hard))


@pytest.mark.parametrize(
    "files",
    [
        {
            "own": "0::/job/step\n",
            "job/step/memory.max": "max\n",
            "job/memory.max": 4 * GB,
            "job/memory.current": 3 * GB,
            "job/memory.stat": f"anon {GB}\nactive_file {GB}\ninactive_file {GB}\n",
        },
        {
            "own": "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n",
            "memory/memory.limit_in_bytes": 4 * GB,
            "memory/memory.usage_in_bytes": 2 * GB,
            "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}\n",
        },
    ],
    ids=["a job's step under v2", "a container under v1"],
)
def test_a_cgroups_limit_counts_and_cached_files_do_not(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    assert_free(3, ".*cgroup")
