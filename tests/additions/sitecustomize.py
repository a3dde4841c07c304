"""A toy method, a toy overlap test and a study key, each added in one place.

Python loads this in every process that has the folder on its path, so in a study's workers too.
"""

from qnfl_qiskit.circuits.overlap import OVERLAP_TESTS, ComputeUncompute
from qnfl_qiskit.methods.descent import Stepping
from qnfl_qiskit.methods.registry import METHODS
from qnfl_qiskit.optimize.lbfgs import Iterate
from qnfl_qiskit.options import OPTIONS, Option
from qnfl_qiskit.support.errors import check_nonnegative


class Downhill(Stepping):
    name = "downhill"

    def steps(self, objective, monitor):
        x = monitor.angles
        while True:
            value, gradient = objective.value_and_gradient(x)
            yield Iterate(x, value, gradient)
            x = x - self.option("rate") * gradient


class AllOnes(ComputeUncompute):
    name = "all-ones"

    def compare(self, test, compared, expected):
        test.x(super().compare(test, compared, expected))
        return compared

    def passes(self, outcomes, bits):
        return outcomes == 2**bits - 1


METHODS.append(Downhill)
OVERLAP_TESTS[AllOnes.name] = AllOnes()
OPTIONS.append(
    Option("rate", float, "training", "A step's length.", default=1.0, check=check_nonnegative)
)
