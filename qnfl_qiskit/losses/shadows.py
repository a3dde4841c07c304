"""The loss of any outputs, estimated without bias from counts in random local bases.

A setting's score is `p @ inverted(f)`, for the frequencies f that were read and the probabilities p
that the outputs would give. Much of its variance comes from the draw of the setting. That part is
the same in `p @ inverted(p)`, whose mean is 1, so subtracting this takes it out.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.circuits.randomized import inverted, model_of
from qnfl_qiskit.losses.on_shots import Evidence
from qnfl_qiskit.support.limits import require_memory


class Shadows:
    def __init__(self, evidence: Evidence, basis: np.ndarray) -> None:
        count, widths = len(evidence.settings), {each.bits for each in evidence.counts}
        cells = count * sum(2**each.bits for each in evidence.counts)
        require_memory(64 * cells, "Estimating the loss", "Use fewer shots or samples.")
        self._coordinates = [basis.conj().T @ each for each in evidence.inputs]
        self._models = {2**bits: model_of(evidence.settings, bits, complex) for bits in widths}
        # Frequencies, scaled so that settings with more shots count for more.
        self._read = [
            each.table(each.settings, each.outcomes.astype(np.intp), (count, 2**each.bits))
            * (count / max(1, each.counts.sum()))
            for each in evidence.counts
        ]
        self._weights = np.mean([read.sum(axis=1) for read in self._read], axis=0)

    def states(self, outputs: np.ndarray) -> list[np.ndarray]:
        return [(outputs @ each).T.ravel() for each in self._coordinates]

    def loss(self, states: Sequence[np.ndarray]) -> Estimate:
        """Subtract the best multiple, which each setting takes from the others to stay unbiased."""
        scores, own = self._scores(self._amplitudes(states))
        multiples = (scores.sum() - scores) / np.maximum(own.sum() - own, 1e-9)
        return self._estimate(scores, own, multiples.clip(0, 1))

    def smooth_loss(self, outputs: np.ndarray) -> tuple[Estimate, Callable[[], np.ndarray]]:
        """Subtract a half, which makes it a sum of squares that is least at the true outputs.

        Also returns a function for its gradient in the outputs.
        """
        amplitudes = self._amplitudes(self.states(outputs))

        def gradient() -> np.ndarray:
            total = np.zeros(outputs.shape, complex)
            for each, read, inputs in zip(amplitudes, self._read, self._coordinates, strict=True):
                weights = inverted(read - read.sum(axis=1, keepdims=True) * abs(each) ** 2)
                state = self._models[each.shape[1]].pull_back(weights * each).mean(axis=0)
                total += state.reshape(inputs.shape[1], -1).T @ inputs.conj().T
            return total * (-2 / len(amplitudes))

        scores, own = self._scores(amplitudes)
        return self._estimate(scores, own, 0.5), gradient

    def _amplitudes(self, states: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [
            self._models[len(state)].amplitudes(np.broadcast_to(state, read.shape))
            for state, read in zip(states, self._read, strict=True)
        ]

    def _scores(self, amplitudes: Sequence[np.ndarray]) -> np.ndarray:
        scores = np.zeros((2, len(self._weights)))
        for each, read in zip(amplitudes, self._read, strict=True):
            values = inverted(probabilities := each.real**2 + each.imag**2)
            scores += np.vecdot(values, read), np.vecdot(values, probabilities) * read.sum(axis=1)
        return scores / len(amplitudes)

    def _estimate(self, scores: np.ndarray, own: np.ndarray, share: np.ndarray | float) -> Estimate:
        fidelities = scores - share * (own - self._weights)
        mean, count = float(fidelities.mean()), len(scores)
        squares = np.sum((fidelities - mean * self._weights) ** 2)
        return Estimate(1 - mean, math.sqrt(squares / count / (count - 1)) if count > 1 else 1.0)
