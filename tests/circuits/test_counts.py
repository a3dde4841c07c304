from collections import Counter

import numpy as np
import pytest

from qnfl_qiskit.circuits.counts import Counts


@pytest.mark.parametrize("seed", range(12))
def test_counts_are_those_of_the_shots_that_were_read(seed):
    rng = np.random.default_rng(seed)
    shots = rng.integers(3, size=(4, rng.integers(1, 9))).astype(np.uint64)
    read = rng.integers(1, shots.shape[1] + 1, 4) if seed % 2 else [shots.shape[1]] * 4
    given = np.ma.array(shots, mask=np.arange(shots.shape[1]) >= np.c_[read]) if seed % 2 else shots
    counts = Counts.of(given, 2)
    wanted = Counter((row, shot) for row in range(4) for shot in shots[row, : read[row]])
    assert sorted(wanted.items()) == [((s, o), n) for s, o, n in zip(*counts[:3], strict=True)]
