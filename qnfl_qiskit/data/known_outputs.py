"""Where the pairs say that the known subspace goes."""

import numpy as np

from qnfl_qiskit.data.training_set import TrainingSet


def known_outputs(data: TrainingSet) -> np.ndarray:
    """Return orthonormal outputs of the columns of `data.geometry.basis`, from the pairs alone.

    Each cluster's outputs are fixed only up to a common phase, which means nothing.
    """
    return data.known_outputs
