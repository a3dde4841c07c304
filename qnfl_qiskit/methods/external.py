"""Optimizers of qiskit-machine-learning: the user's own object, and `spsa` and `nft` by name."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.losses.sampled import SampledLoss
from qnfl_qiskit.methods.descent import Descent
from qnfl_qiskit.methods.measured import MeasuredMonitor, Schedule
from qnfl_qiskit.methods.method import Method
from qnfl_qiskit.methods.variational import UNLIMITED, Pace, Paced, Variational
from qnfl_qiskit.optimize.external import SPSA_CALIBRATION_POINTS, drive, run_external
from qnfl_qiskit.optimize.monitor import Monitor, StopReason
from qnfl_qiskit.storage.identity import Identity, contents, digest

_MAX_DEFAULT_STEPS = 5000
_OBJECT_SHOTS = 1024
_SPSA_RATE = 6
_SPSA_SPREAD = 1.2


class _FromLibrary(Method):
    needs_plain_angles = False

    def objection(self, problem: CircuitProblem) -> str | None:
        if not self.needs_plain_angles or problem.ansatz.parameters_are_angles:
            return super().objection(problem)
        return (
            "nft needs each parameter to be the angle of one single-qubit rotation, and this "
            "ansatz shares, scales or controls some. Use another optimizer."
        )


class _UsersOwn(_FromLibrary):
    def __init__(self, options: Mapping[str, Any]) -> None:
        from qiskit_machine_learning.optimizers import NFT

        super().__init__(options)
        self.name = type(self.optimizer()).__name__
        self.needs_plain_angles = isinstance(self.optimizer(), NFT)

    def optimizer(self) -> Any:
        return self.options["optimizer"]

    @property
    def identity(self) -> Identity:
        try:
            settings = self.optimizer().settings
        except NotImplementedError:
            settings = vars(self.optimizer())
        plain = [
            f"{k}={v}" for k, v in sorted(settings.items()) if isinstance(v, int | float | str)
        ]
        whole = contents({key: value for key, value in settings.items() if key != "callback"})
        return Identity(
            {"optimizer": f"{self.name}({', '.join(plain)})"}, {"optimizer_settings": digest(whole)}
        )


class _LibraryDescent(_FromLibrary, Descent[Objective]):
    @abstractmethod
    def optimizer(self) -> Any:
        """One that we make has no limit of its own, and is left for the monitor to stop."""

    def run(self, objective: Objective, monitor: Monitor, rng: np.random.Generator) -> None:
        functions = (
            monitor.counting(objective.value),
            monitor.counting(objective.value_and_gradient),
        )
        run_external(self.optimizer(), *functions, monitor.angles, monitor, rng)


class Spsa(_LibraryDescent):
    name = "spsa"

    def optimizer(self) -> Any:
        from qiskit_machine_learning.optimizers import SPSA

        return SPSA(10**9)


class Nft(_LibraryDescent):
    name = "nft"
    needs_plain_angles = True

    def optimizer(self) -> Any:
        from qiskit_machine_learning.optimizers import NFT

        return NFT(10**9, 10**9)


class External(_UsersOwn, _LibraryDescent):
    max_iterations = None


class MeasuredExternal(_UsersOwn, Variational):
    def schedule(self, loss: SampledLoss) -> Schedule:
        """An optimizer object says nothing of its needs, so each setting may be a job."""
        shots, rows = self.options["shots"] or _OBJECT_SHOTS, UNLIMITED
        final_shots, spendable = self.split_budget(loss)
        if self.options["budget"] is not None:
            lean = min(shots, max(1, spendable // (4 * SPSA_CALIBRATION_POINTS)))
            shots = self.options["shots"] or lean
            self.require_rows(loss, 1, shots)
            rows = spendable // shots
        limit = self.options["max_iterations"]
        steps = UNLIMITED if limit is None else limit
        return Schedule(rows, rows, shots, final_shots, steps, StopReason.MAX_ITERATIONS)

    def run(
        self, objective: SampledLoss, monitor: MeasuredMonitor, rng: np.random.Generator
    ) -> None:
        _run_measured(self.optimizer(), objective, monitor, rng)


class MeasuredSpsa(Paced):
    name = "spsa"

    def pace(self, loss: SampledLoss) -> Pace:
        count = loss.ansatz.num_parameters
        return Pace(2, min(30 * count, _MAX_DEFAULT_STEPS), 128, 16, count)

    def run(
        self, objective: SampledLoss, monitor: MeasuredMonitor, rng: np.random.Generator
    ) -> None:
        """The loss curves by at most 1/2 in each gate angle, which tells the step that is stable.

        SPSA's own calibration would set it from the start's slope, and on a plateau far too large.
        """
        from qiskit_machine_learning.optimizers import SPSA

        count, steps = max(1, objective.gradient_rows // 2), max(1, monitor.schedule.steps)

        def rates() -> Iterator[float]:
            return (_SPSA_RATE / count * (1 - step / steps) ** 2 for step in range(steps))

        optimizer = SPSA(steps, learning_rate=rates, perturbation=_SPSA_SPREAD / math.sqrt(count))
        _run_measured(optimizer, objective, monitor, rng)


class MeasuredNft(_FromLibrary, Paced):
    name = "nft"
    needs_plain_angles = True

    def pace(self, loss: SampledLoss) -> Pace:
        count = loss.ansatz.num_parameters
        return Pace(3, min(4 * count, _MAX_DEFAULT_STEPS), 2048, 256, 2 * count)

    def run(
        self, objective: SampledLoss, monitor: MeasuredMonitor, rng: np.random.Generator
    ) -> None:
        """NFT asks for a point and then for its two shifts in turn; one job answers all three."""
        from qiskit_machine_learning.optimizers import NFT

        turns = itertools.cycle(range(len(monitor.latest)))
        answers: list[float] = []  # taken from the end; the last one left is the step's loss

        def function(x: np.ndarray | float) -> float:
            if len(answers) < 2:
                rows = np.tile(x, (3, 1))
                rows[1:, next(turns)] += [np.pi / 2, -np.pi / 2]
                centre, raised, lowered = objective.values(rows, monitor.spend(3))
                answers[:] = [centre, lowered, raised, centre]
            return answers.pop()

        def after_step(x: np.ndarray) -> None:
            monitor.step(answers.pop(), x)

        optimizer = NFT(maxfev=UNLIMITED, reset_interval=1, callback=after_step)
        optimizer.minimize(function, monitor.latest.copy())


def _run_measured(
    optimizer: Any, loss: SampledLoss, monitor: MeasuredMonitor, rng: np.random.Generator
) -> None:
    monitor.latest = drive(
        optimizer,
        lambda rows: loss.values(rows, monitor.spend(len(rows))),
        lambda x: loss.value_and_gradient(x, monitor.spend(loss.gradient_rows)),
        monitor.latest,
        rng,
        # x may be a mere trial. Unless the optimizer ends by itself, the best seen is its answer.
        lambda x, value: monitor.step(value, x if value < monitor.loss else monitor.angles, at=x),
        lambda x, value: monitor.step(value, x),
    )
