import errno

import numba
import numpy as np
import pytest
from numba.core.caching import CacheImpl, IndexDataCacheFile

from qnfl_qiskit.engine import jit


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    jit._mention_no_cache.cache_clear()


def double(values):
    values[0] *= 2


def is_loaded_from_cache():
    """Run the kernel as a new process would."""
    compiled = jit.kernel(double)
    compiled(values := np.array([1.5]))
    assert values[0] == 3
    return bool(compiled.stats.cache_hits)


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        assert not is_loaded_from_cache()


def test_kernels_run_when_the_disk_is_full(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        assert not is_loaded_from_cache()


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: stored[:100] + bytes(400) + stored[500:],
    ],
    ids=["emptied", "truncated", "partly zeroed"],
)
def test_a_damaged_cache_is_written_again(tmp_path, pattern, damage):
    assert not is_loaded_from_cache()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert not is_loaded_from_cache()
    assert is_loaded_from_cache()
