"""What makes two pieces of work the same."""

import hashlib

import numpy as np


def fingerprint(*arrays: np.ndarray) -> str:
    """Identify arrays in settings. Rounding hides the last digits, in which machines differ."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update((np.round(array, 8) + 0.0).tobytes())  # adding 0.0 clears -0.0
    return digest.hexdigest()[:16]
