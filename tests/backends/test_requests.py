import subprocess
import sys

RESUMED_FROM_ELSEWHERE = """
import numpy as np
from qnfl_qiskit.backends.requests import requests_of, wait_for

def task():
    while True:
        wait_for((np.ones(100_000) + 1) * 2)

def at_depth(depth, steps):
    return list(map(at_depth, [depth - 1], [steps])) if depth else next(steps)

for first in range(20):
    steps = requests_of(task)
    for depth in (first, *range(25)):
        at_depth(depth, steps)
"""


def test_a_task_that_is_resumed_from_elsewhere_survives_numpys_look_at_the_stack():
    assert subprocess.run([sys.executable, "-c", RESUMED_FROM_ELSEWHERE]).returncode == 0
