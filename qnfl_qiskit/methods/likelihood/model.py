"""How likely the counts are, given the outputs of the known subspace's basis and the noise.

The noise is a share of shots that carry no signal, and a chance for each bit to be misread as 1
and as 0. Each place on a device has its own.
"""

from collections.abc import Sequence

import numpy as np

from qnfl_qiskit.circuits.ansatz import fixed_numbers
from qnfl_qiskit.circuits.counts import Counts
from qnfl_qiskit.circuits.outcomes import OutcomeModel, apply_factors, kronecker_factors
from qnfl_qiskit.losses.exact import PairOverlaps
from qnfl_qiskit.losses.on_shots import Evidence
from qnfl_qiskit.support.limits import require_memory
from qnfl_qiskit.support.linalg import adjoint

# Without some assumed noise, every outcome that was read puts a pole into the likelihood.
# It also biases the fit, so with very many shots for each unknown it falls to the second figure.
_LEAST_NOISE = 5e-3, 1e-5
_SEARCH_VISIBILITY = 0.5
_MAX_FLIP = 0.4
# How far one place is expected to differ from the mean of all.
_VISIBILITY_SPREAD, _FLIP_SPREAD = 0.2, 0.03


def require_room(cells: int, bits: int) -> None:
    require_memory((80 + 16 * bits) * cells, "The likelihood fit", "Use fewer qubits or samples.")


class Block:
    """The samples of one width, with a row of counts for each sample, setting and place.

    Attributes:
        coordinates: Each input in the known subspace's basis, (samples, k, reference).
        owners, places: Each row's sample, in order, and its place among `numbers`.
        noise: For each place, the visibility and then the two flips of each bit.
    """

    def __init__(self, evidence: Evidence, samples: Sequence[int], basis: np.ndarray) -> None:
        inputs = np.array([evidence.inputs[sample] for sample in samples])
        self.coordinates, self.dimension = adjoint(basis) @ inputs, len(basis)
        each = [evidence.counts[sample] for sample in samples]
        counts, count = Counts.joined(each), len(evidence.settings)
        owners = np.repeat(range(len(each)), [len(part.counts) for part in each])
        settings = np.concatenate([part.settings for part in each])
        self.numbers, places = np.unique_inverse(
            0 * owners if counts.places is None else counts.places
        )
        shape = len(each), count, places.max() + 1
        keys, rows = np.unique_inverse(np.ravel_multi_index((owners, settings, places), shape))
        self.owners, settings, self.places = np.unravel_index(keys, shape)
        self.firsts = np.searchsorted(self.owners, range(len(each)))
        require_room(len(keys) * 2**counts.bits, counts.bits)
        self.model: OutcomeModel = evidence.model(
            self.coordinates[self.owners], evidence.settings, settings, counts.bits
        )
        size = len(keys), len(self.model.by_chance)
        self.counts = counts.table(rows, self.model.cells(counts.outcomes), size).astype(np.float32)
        self.shots = self.counts.sum(axis=1, keepdims=True)
        self._bits = self.model.read_bits if evidence.is_noisy else 0
        self.soften()

    def soften(self) -> None:
        """Assume much noise, under which the likelihood has few false peaks."""
        noise = np.zeros((self.places.max() + 1, 1 + 2 * self._bits))
        noise[:, 0] = _SEARCH_VISIBILITY
        self.assume(noise)

    def assume(self, noise: np.ndarray) -> None:
        self.noise = noise
        by_row = noise[self.places if len(noise) > 1 else [0]].astype(np.float32)
        self._visibility = by_row[:, :1]
        self._flips = by_row[:, 1:].reshape(len(by_row), self._bits, 2)
        self._misreading = []
        if self._flips.any():
            changes = self._flips[..., None, :] * np.array([[-1, 1], [1, -1]], np.float32)
            self._misreading = kronecker_factors(np.eye(2, dtype=np.float32) + changes)

    def states(self, outputs: np.ndarray) -> np.ndarray:
        """Return each sample's output state, (..., samples, entries), in Qiskit's order."""
        states = (outputs[..., None, :, :] @ self.coordinates).mT
        return states.reshape(*states.shape[:-2], -1)

    def to_outputs(self, states: np.ndarray) -> np.ndarray:
        """The adjoint of `states`, for each sample apart."""
        matrices = states.reshape(len(states), self.coordinates.shape[2], -1).mT
        return matrices @ adjoint(self.coordinates)

    def amplitudes(self, states: np.ndarray) -> np.ndarray:
        return self.model.amplitudes(states.astype(np.complex64)[..., self.owners, :])

    def by_sample(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, self.firsts)

    def predicted(self, amplitudes: np.ndarray) -> np.ndarray:
        """Return the probabilities of each row's outcomes."""
        signal = self._signal(amplitudes)
        signal *= self._visibility
        signal += (1 - self._visibility) * self.model.by_chance
        return signal

    def changes(self, amplitudes: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Return the derivatives of `predicted` along moves of the states."""
        moved = self.amplitudes(moves)
        moved *= (2 * self._visibility) * amplitudes.conj()
        return apply_factors(self._misreading, self.model.changes(moved.real))

    def pull_back(self, amplitudes: np.ndarray, cotangents: np.ndarray) -> np.ndarray:
        """Turn derivatives by `predicted` into each row's gradient in its state."""
        cotangents = apply_factors([each.mT for each in self._misreading], cotangents)
        weights = self.model.by_squares(cotangents) * (2 * self._visibility)
        return self.model.pull_back(weights * amplitudes)

    def fit_noise(self, outputs: np.ndarray, steps: int, least_noise: float) -> None:
        """Take steps of Fisher scoring, which also draw each place towards the mean of all."""
        amplitudes = self.amplitudes(self.states(outputs))
        spreads = np.array([_VISIBILITY_SPREAD, *[_FLIP_SPREAD] * 2 * self._bits])
        most = np.array([1 - least_noise, *[_MAX_FLIP] * 2 * self._bits])
        of_place = np.eye(len(self.noise))[:, self.places]
        for _ in range(steps):
            slopes, predicted = self._noise_slopes(amplitudes), self.predicted(amplitudes)
            root = np.sqrt(self.shots / predicted)
            slopes *= root[:, None]
            residuals = (self.counts / self.shots - predicted) * root
            gradient = of_place @ (slopes @ residuals[..., None])[..., 0]
            gradient += (self.noise.mean(axis=0) - self.noise) / spreads**2
            information = np.tensordot(of_place, slopes @ slopes.mT, 1) + np.diag(spreads**-2)
            wanted = self.noise + np.linalg.solve(information, gradient[..., None])[..., 0]
            # What would leave its range is held at the edge, and the rest solved for again.
            held = 1e6 * information.diagonal(0, 1, 2) * ((wanted < 0) | (wanted > most))
            gradient += held * (wanted.clip(0, most) - self.noise)
            information += held[..., None] * np.eye(len(most))
            step = np.linalg.solve(information, gradient[..., None])[..., 0]
            self.assume((self.noise + step).clip(0, most))

    def _signal(self, amplitudes: np.ndarray) -> np.ndarray:
        squares = np.square(amplitudes.real)
        squares += np.square(amplitudes.imag)
        return apply_factors(self._misreading, self.model.probabilities(squares))

    def _noise_slopes(self, amplitudes: np.ndarray) -> np.ndarray:
        """Return the derivatives of `predicted` by the noise, (rows, figures, outcomes)."""
        signal = self._signal(amplitudes)
        rows, cells = signal.shape
        slopes = np.empty((rows, 1 + 2 * self._bits, cells), np.float32)
        slopes[:, 0] = signal - self.model.by_chance
        for bit in range(self._bits):
            zero, one = np.moveaxis(signal.reshape(rows, -1, 2, 2**bit), 2, 0)
            up, down = self._flips[:, bit].T[..., None, None]
            scale = self._visibility[..., None] / (1 - up - down)
            both = zero + one
            # What each value's share was before it was misread, which is what a flip moves.
            for value, moved in enumerate([zero - down * both, up * both - one]):
                slope = slopes[:, 1 + 2 * bit + value].reshape(rows, -1, 2, 2**bit)
                slope[:, :, 1] = moved * scale
                slope[:, :, 0] = -slope[:, :, 1]
        return slopes


class Likelihood:
    """The log of how much more likely the counts are than on a device that returns pure noise.

    `groups` are the sizes of the clusters, whose phases no counts can tell.
    """

    def __init__(self, evidence: Evidence, basis: np.ndarray, groups: Sequence[int]) -> None:
        widths = np.array([each.shape[1] for each in evidence.inputs])
        self.basis, self.groups, self.samples = basis, groups, len(widths)
        self.blocks = [
            Block(evidence, np.flatnonzero(widths == width).tolist(), basis)
            for width in np.unique(widths)
        ]
        self.cells = sum(block.counts.size for block in self.blocks)
        self.shots = sum(float(block.shots.sum(dtype=float)) for block in self.blocks)

    @property
    def unknowns(self) -> int:
        return fixed_numbers(*self.basis.shape) - len(self.groups)

    @property
    def visibility(self) -> float:
        """The share of all shots that carry signal."""
        return sum(b.noise[b.places, 0] @ b.shots[:, 0] for b in self.blocks) / self.shots

    def __call__(self, outputs: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and its gradient in the outputs."""
        value, gradient = 0.0, np.zeros(outputs.shape, complex)
        for block in self.blocks:
            amplitudes = block.amplitudes(block.states(outputs))
            predicted = block.predicted(amplitudes)
            ratios = np.log(predicted / block.model.by_chance)
            value += np.vecdot(block.counts, ratios).sum(dtype=float)
            rows = block.pull_back(amplitudes, block.counts / predicted)
            gradient += block.to_outputs(block.by_sample(rows)).sum(axis=0)
        return float(value), gradient

    def pairs_with(self, outputs: np.ndarray) -> PairOverlaps:
        """Return the loss on the samples, if these were their true outputs."""
        widest = self.blocks[-1].coordinates.shape[2]
        own = [block.coordinates.mT for block in self.blocks]
        inputs = np.concatenate(
            [np.pad(c, ((0, 0), (0, widest - c.shape[1]), (0, 0))) for c in own]
        )
        return PairOverlaps(inputs, inputs @ outputs.T)

    def soften(self) -> None:
        for block in self.blocks:
            block.soften()

    def fit_noise(self, outputs: np.ndarray, steps: int = 2) -> None:
        usual, lowest = _LEAST_NOISE
        least_noise = min(usual, max(lowest, 5 * self.unknowns / self.shots))
        for block in self.blocks:
            block.fit_noise(outputs, steps, least_noise)
