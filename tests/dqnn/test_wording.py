from dataclasses import replace

import numpy as np

from qnfl_qiskit import dqnn
from qnfl_qiskit.dqnn.examples import target_example


def test_a_tie_has_no_negative_zero_and_a_cost_above_one_is_explained():
    training, validation = target_example(np.eye(2), seed=1)
    fit = dqnn.train(*training, validation=validation, seed=1)
    assert -1e-5 < fit.margin < 0
    assert "+0.0000 ± 0.0000 on validation, over doing nothing" in repr(fit)
    for cost in (0.998, 1.002):
        measured = replace(fit, measured_cost=cost, measured_cost_stderr=0.003)
        assert ("No true cost is above 1" in repr(measured)) == (cost > 1)
