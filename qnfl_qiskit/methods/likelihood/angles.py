"""The likelihood of an ansatz's own angles, and the search for its peak."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.circuits.lowering import LoweredCircuit
from qnfl_qiskit.data.geometry.outputs import infidelity
from qnfl_qiskit.data.haar import haar_isometries
from qnfl_qiskit.engine.choice import engine_for
from qnfl_qiskit.engine.cpu.engine import step_seconds
from qnfl_qiskit.engine.protocol import Engine
from qnfl_qiskit.methods.likelihood.checks import (
    angle_error,
    even_error,
    residuals,
    whitening,
)
from qnfl_qiskit.methods.likelihood.isometry import FINAL_GAIN, SAME_PEAK, SEARCH_GAIN, ascend
from qnfl_qiskit.methods.likelihood.model import Likelihood
from qnfl_qiskit.methods.restarts import Restarts
from qnfl_qiskit.optimize.lbfgs import Iterate, ValueAndGradient, lbfgs

FEW_INPUTS = 2  # dimensions, beyond which distant angles are not looked for

_RANDOM_INPUTS = 16
_WHITENINGS = 6
_RIVAL_STARTS, _RIVAL_SECONDS, _DISTANT = 100, 1.0, 0.2
_NEARLY = 0.15  # a loss that a device's errors may cause, where the likelihood still serves best
_SECONDS_PER_CELL = 4e-8


class Fit(NamedTuple):
    """Angles and their outputs, beside the free fit if there was one.

    `kind` is "free" where the angles reach that, "own" where they are the most likely ones, and
    "short" where the ansatz cannot explain the counts and they come as near as they can.
    """

    angles: np.ndarray
    outputs: np.ndarray
    free: np.ndarray | None
    kind: Literal["free", "own", "short"]
    starts: int = 1


class OwnAngles:
    """The likelihood as a function of an ansatz's angles. A unitary `frame` follows the ansatz."""

    def __init__(
        self, likelihood: Likelihood, ansatz: LoweredCircuit, frame: np.ndarray | None = None
    ) -> None:
        self._likelihood, self._ansatz, self._frame = likelihood, ansatz, frame
        self._engine = engine_for(ansatz, likelihood.basis)
        self._step_seconds = 1e-4 + step_seconds(ansatz, likelihood.basis.shape[1])

    def outputs(self, angles: np.ndarray) -> np.ndarray:
        return self._framed(self._engine.apply(angles).output)

    def error(self, angles: np.ndarray) -> float:
        sweep = self._anywhere.apply(angles)
        anywhere = sweep.output, sweep.jacobian().mT
        return angle_error(self._likelihood, *self._linearized(angles), anywhere)

    def has_rival(self, angles: np.ndarray, error: float) -> bool:
        """Whether a distant unitary of this ansatz gives the samples about the same outputs."""
        loss, own = self._loss_against(self.outputs(angles)), self._anywhere.apply(angles).output
        rng = np.random.default_rng(0)
        for _ in range(min(_RIVAL_STARTS, math.ceil(_RIVAL_SECONDS / 50 / self._step_seconds))):
            end = deque(lbfgs(loss, starting_angles(self._ansatz, rng), stall=1e-2), maxlen=1)[0]
            if end.value < error:
                outputs = self._anywhere.apply(end.x).output
                if infidelity(outputs, own, [own.shape[1]]) > _DISTANT:
                    return True
        return False

    @cached_property
    def _anywhere(self) -> Engine:
        """The ansatz on random inputs, which stand for all."""
        size = len(self._likelihood.basis)
        inputs = haar_isometries(1, size, min(size, _RANDOM_INPUTS), np.random.default_rng(0))[0]
        return engine_for(self._ansatz, inputs)

    def refined(self, angles: np.ndarray) -> np.ndarray:
        """Fit the angles and the noise in turn, from angles that are near the peak."""
        gain = FINAL_GAIN * len(angles)
        for _ in range(_WHITENINGS):
            outputs, jacobian = self._linearized(angles)
            self._likelihood.fit_noise(outputs, 1)
            axes = whitening(self._likelihood, outputs, jacobian, damping=1e-4)
            axes *= np.sqrt(len(angles) / self._likelihood.shots)
            values: list[float] = []

            def descent(
                x: np.ndarray, at: np.ndarray = angles, axes: np.ndarray = axes, seen: list = values
            ) -> tuple[float, np.ndarray]:
                value, gradient = self._descent(at + x @ axes)
                seen.append(value)
                return value, axes @ gradient

            end = ascend(descent, np.zeros(len(axes)), gain)
            angles = angles + end.x @ axes
            if values[0] - end.value < 10 * gain:
                break
        return angles

    def search(self, free: np.ndarray | None, start: np.ndarray, rng: np.random.Generator) -> Fit:
        """Return the best of many starts."""

        def fit(angles: np.ndarray, starts: int, kind: Literal["own", "short"] = "own") -> Fit:
            return Fit(angles, self.outputs(angles), free, kind, starts)

        if free is None:
            return fit(*self._search_directly(start, rng))
        # Steps towards the free fit's states cost far less than those on the counts.
        likelihood, restarts = self._likelihood, Restarts(self._ansatz, rng, None)
        noise = 2 * even_error(likelihood, likelihood.unknowns)
        is_free_fit_good = noise < 0.1 and residuals(likelihood, free).are_small
        nearest, angles, tried = start, None, np.inf
        for end in self._minima(self._loss_against(free), start, restarts, self._step_seconds):
            nearest = end.x if end.value <= restarts.lowest else nearest
            if end.value < min(0.02 + 2 * noise, 0.98 * tried):
                tried, angles = end.value, self.refined(end.x)
                # On few inputs, distant angles often come close, so all starts are made.
                if likelihood.basis.shape[1] > FEW_INPUTS and self._is_surely_right(angles):
                    return fit(angles, restarts.made)
        angles = self.refined(nearest) if angles is None else angles
        if residuals(likelihood, self.outputs(angles)).are_small:
            return fit(angles, restarts.made)
        if is_free_fit_good and restarts.lowest < _NEARLY:
            return fit(angles, restarts.made)
        if is_free_fit_good:
            return fit(nearest, restarts.made, "short")
        angles, more = self._search_directly(angles, rng)
        return fit(angles, restarts.made + more)

    def _search_directly(
        self, start: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        likelihood = self._likelihood
        likelihood.soften()

        def loss(angles: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._descent(angles)
            return 1 + value / likelihood.shots, gradient / likelihood.shots

        restarts = Restarts(self._ansatz, rng, None)
        seconds = self._step_seconds + _SECONDS_PER_CELL * likelihood.cells
        ends: list[Iterate] = []
        for end in self._minima(loss, start, restarts, seconds / 4, stall=1e-4):
            ends = sorted([*ends, end], key=lambda each: each.value)[:3]
            gap = (ends[-1].value - ends[0].value) * likelihood.shots
            if len(ends) == 3 and gap < SAME_PEAK + SEARCH_GAIN * len(start):
                break
        likelihood.fit_noise(self.outputs(ends[0].x))
        return self.refined(ends[0].x), restarts.made

    def _minima(
        self,
        function: ValueAndGradient,
        start: np.ndarray,
        restarts: Restarts,
        seconds: float,
        stall: float = 1e-3,
    ) -> Iterator[Iterate]:
        """Yield where each start ends. `seconds` is what a step counts for."""
        starts, spent = iter(restarts), 0.0
        following: np.ndarray | None = start
        while following is not None:
            steps, end = deque(enumerate(lbfgs(function, following, stall=stall)), maxlen=1)[0]
            spent += (steps + 1) * seconds
            restarts.note(end, spent)
            yield end
            following = next(starts, None)

    def _is_surely_right(self, angles: np.ndarray) -> bool:
        left = residuals(self._likelihood, self.outputs(angles))
        return left.miss.value < 0.002 + 3 * left.miss.stderr and not left.misfits

    def _loss_against(self, wanted: np.ndarray) -> ValueAndGradient:
        pairs = self._likelihood.pairs_with(wanted)

        def loss(angles: np.ndarray) -> tuple[float, np.ndarray]:
            sweep = self._engine.apply(angles)
            value, cotangent = pairs.loss_and_cotangent(sweep.output)
            return value, sweep.vjp(cotangent)

        return loss

    def _descent(self, angles: np.ndarray) -> tuple[float, np.ndarray]:
        sweep = self._engine.apply(angles)
        value, gradient = self._likelihood(self._framed(sweep.output))
        gradient = gradient if self._frame is None else self._frame.conj().T @ gradient
        return -value, -sweep.vjp(gradient)

    def _linearized(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sweep = self._engine.apply(angles)
        return self._framed(sweep.output), self._framed(sweep.jacobian().mT)

    def _framed(self, outputs: np.ndarray) -> np.ndarray:
        return outputs if self._frame is None else self._frame @ outputs
