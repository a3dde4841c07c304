"""The `likelihood` optimizer: probe, fit a hypothesis to the counts, and fit the ansatz to that.

Of the training set it reads the inputs alone. The outputs exist for it only inside the circuits.
"""

import math
from collections import deque
from pathlib import Path

import numpy as np

from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.engine.cpu.engine import Engine
from qnfl_qiskit.losses.exact import ExactLoss
from qnfl_qiskit.losses.sampled import ShotLoss
from qnfl_qiskit.methods.conditioned import fit_columns
from qnfl_qiskit.methods.likelihood.evidence import Evidence, join_evidence, read_evidence
from qnfl_qiskit.methods.likelihood.fit import along_isometries, fit_error, most_likely
from qnfl_qiskit.methods.likelihood.plan import unknowns
from qnfl_qiskit.methods.schedule import Trail
from qnfl_qiskit.optimize.lbfgs import lbfgs
from qnfl_qiskit.storage.identity import fingerprint
from qnfl_qiskit.support.files import read_array, write_array
from qnfl_qiskit.support.linalg import nearest_isometry

TRUSTED_FIT_ERROR = 0.03

# Later probes keep a fidelity of about a half with the hypothesis, where a pass or fail says most.
_PROBE_DISTANCE = 1.1
_PROBE_TOL = 0.01
_ANSATZ_STARTS = 4


class LikelihoodTraining:
    """One run. `fit_error` is that of the last hypothesis, or None before there is one.

    With a `folder`, fitted angles are kept there before the job that uses them is sent, so that a
    resumed run asks for the same job even where rounding differs.
    """

    def __init__(self, loss: ShotLoss, rng: np.random.Generator, folder: Path | None) -> None:
        self.fit_error: float | None = None
        self._loss, self._rng, self._folder = loss, rng, folder
        self._basis = loss.data.geometry.basis
        self._groups = loss.data.geometry.cluster_dimensions

    def run(self, trail: Trail) -> None:
        """Each job's first row is the present angles, which gives the history its losses."""
        loss, rng, rounds = self._loss, self._rng, trail.schedule.jobs
        others = trail.schedule.rows // rounds - 1
        rows = np.vstack([trail.angles, rng.uniform(0, 2 * np.pi, (others, len(trail.angles)))])
        earlier: list[Evidence] = []
        images = None
        for rounds_left in reversed(range(rounds)):
            trail.spend(len(rows))
            outcomes = loss.outcomes(rows)
            evidence = join_evidence([*earlier, *self._evidence(rows, outcomes)])
            hypothesis = most_likely(evidence, self._basis.shape, rng, images)
            earlier, images = [evidence], hypothesis.images
            self.fit_error = fit_error(evidence, hypothesis, unknowns(loss.data))
            angles = self._angles_for(images, trail.angles, min(1e-5, self.fit_error / 100))
            probes = [self._probe(images, angles) for _ in range(others if rounds_left else 0)]
            rows = self._kept(np.array([angles, *probes]), outcomes)
            trail.step(loss.losses_of(outcomes)[0], rows[0])

    def _evidence(self, rows: np.ndarray, outcomes: list[np.ndarray]) -> list[Evidence]:
        engine = Engine(self._loss.ansatz, self._basis)
        probes = np.array([engine.forward(row) for row in rows])
        return [
            read_evidence(
                self._basis.conj().T @ pair.input_matrix, probes, shots, self._loss.overlap
            )
            for pair, shots in zip(self._loss.pairs, outcomes, strict=True)
        ]

    def _angles_for(self, images: np.ndarray, start: np.ndarray, tol: float) -> np.ndarray:
        ansatz, data = self._loss.ansatz, self._loss.data
        fits = []
        for _ in range(_ANSATZ_STARTS):
            angles, objective = fit_columns(ansatz, self._basis, images, start, tol, self._groups)
            if objective <= tol:
                return angles
            fits.append(angles)
            start = starting_angles(ansatz, self._rng)
        # The ansatz cannot reach the hypothesis, so come as near as the loss itself judges it.
        inputs = data.input_matrices.mT.reshape(len(data), -1)
        guessed = TrainingSet.from_checked(images @ self._basis.conj().T, None, inputs)
        function = ExactLoss(guessed, ansatz).value_and_gradient
        ends = [deque(lbfgs(function, angles, stall=1e-4), maxlen=1)[0] for angles in fits]
        return min(ends, key=lambda point: point.value).x

    def _probe(self, images: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """Step off the hypothesis at random. Random angles would favour some directions."""
        noise = self._rng.normal(size=2 * images.size).view(complex).reshape(images.shape)
        step = along_isometries(images, noise)
        step *= _PROBE_DISTANCE * math.sqrt(images.shape[1]) / np.linalg.norm(step)
        moved = nearest_isometry(images + step)
        ansatz = self._loss.ansatz
        return fit_columns(ansatz, self._basis, moved, angles, _PROBE_TOL, self._groups)[0]

    def _kept(self, rows: np.ndarray, outcomes: list[np.ndarray]) -> np.ndarray:
        if self._folder is None:
            return rows
        path = self._folder / f"fit-{fingerprint(*outcomes)}.npy"
        if not path.exists():
            write_array(path, rows)
        return read_array(path)
