"""One seed per run, and an independent random stream for each purpose."""

import secrets
import zlib

import numpy as np

from qnfl_qiskit.support.errors import check_count

Seed = int | np.random.Generator | None

# Drawn seeds stay below 2^48, so that JSON readers and spreadsheets keep every digit.
SEED_BITS = 48


def resolve_seed(seed: Seed) -> int:
    """Return the integer to record: the seed itself, a draw from a generator, or a fresh one."""
    if seed is None:
        return secrets.randbits(SEED_BITS)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**SEED_BITS))
    return check_count("seed", seed, minimum=0)


def stream(seed: Seed, purpose: str) -> np.random.Generator:
    """Return a generator that shares nothing with other purposes or with `default_rng(seed)`."""
    key = zlib.crc32(purpose.encode())
    return np.random.default_rng(np.random.SeedSequence(resolve_seed(seed), spawn_key=(key,)))
