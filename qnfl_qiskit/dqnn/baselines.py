"""What a network has to beat: channels that take no learning."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qnfl_qiskit.dqnn.pairs import Forward, Pairs, constant_channel
from qnfl_qiskit.support.display import counted

CONSTANT, NOTHING = "constant output", "doing nothing"


class Costs(NamedTuple):
    """Each pair's cost, for the network and for each baseline by its name."""

    network: np.ndarray
    baselines: dict[str, np.ndarray]

    def of(self, baseline: str) -> float | None:
        return float(self.baselines[baseline].mean()) if baseline in self.baselines else None


class Comparison:
    """A network beside the baselines, which have seen only the training pairs."""

    def __init__(self, network: Forward, training: Pairs, validation: Pairs | None) -> None:
        self._pairs = training, validation
        baselines = {CONSTANT: constant_channel(training.best_constant())}
        if len(set(training.qubits)) == 1:
            baselines[NOTHING] = lambda rows: rows

        def costs(pairs: Pairs) -> Costs:
            others = {name: pairs.costs(each).clip(0, 1) for name, each in baselines.items()}
            return Costs(pairs.costs(network).clip(0, 1), others)

        self.training = costs(training)
        self.validation = None if validation is None else costs(validation)
        self.rival = max(baselines, key=lambda name: self.training.baselines[name].mean())

    @property
    def rivals(self) -> list[str]:
        """The constant output, and doing nothing if that did better in training."""
        return list(dict.fromkeys([CONSTANT, self.rival]))

    @cached_property
    def _gains(self) -> np.ndarray | None:
        held = self.validation
        return None if held is None else held.network - held.baselines[self.rival]

    @property
    def margin(self) -> float | None:
        return None if self._gains is None else float(self._gains.mean())

    @property
    def margin_stderr(self) -> float | None:
        if self._gains is None or len(self._gains) < 2:
            return None
        return float(self._gains.std(ddof=1) / math.sqrt(len(self._gains)))

    def beats(self, least: float) -> bool | None:
        if self.margin is None or self.margin_stderr is None:
            return None
        return self.margin > max(2 * self.margin_stderr, least)

    def notes(self, least: float) -> list[str]:
        """Say what the costs do not show. A lead of `least` or less counts as none."""
        (training, validation), rival = self._pairs, "a " * (self.rival == CONSTANT) + self.rival
        lead = (self.training.network - self.training.baselines[self.rival]).mean()
        if lead <= least or (self.margin is not None and self.margin <= least):
            about = " about the input" * (self.rival == CONSTANT)
            return [
                f"On the {'training' if lead <= least else 'validation'} pairs the network is no "
                f"better than {rival}, so its cost is no evidence that it has learned "
                f"anything{about}."
            ]
        if validation is None:
            return ["Give validation pairs to see whether this holds on fresh inputs."]
        if np.array_equal(validation.inputs, training.inputs):
            return ["The validation inputs are the training's, so they say nothing of fresh ones."]
        if not self.beats(least):
            return [
                f"The lead over {rival} on {counted(validation.size, 'validation pair')} could be "
                "chance. More of them will tell."
            ]
        return []
