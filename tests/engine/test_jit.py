import numpy as np
import pytest
from numba.core.caching import CacheImpl

from qnfl_qiskit.engine.jit import kernel


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])

    def double(values):
        values[0] *= 2

    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        compiled = kernel(double)
    compiled(values := np.array([1.5]))
    assert values[0] == 3
