"""The problem that suits a kind of training set."""

from qnfl_qiskit.data.chain.chain_set import ChainSet
from qnfl_qiskit.data.mixed.mixed_set import MixedSet
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.losses.chain import ChainProblem
from qnfl_qiskit.losses.mixed import MixedProblem
from qnfl_qiskit.losses.problem import CircuitProblem

_PROBLEMS: dict[type, type[CircuitProblem]] = {ChainSet: ChainProblem, MixedSet: MixedProblem}


def problem_type(data: TrainingSet) -> type[CircuitProblem]:
    return _PROBLEMS.get(type(data), CircuitProblem)
