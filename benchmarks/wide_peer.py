"""One state's loss and gradient by qiskit-addon-aqc-tensor with quimb and JAX, for `wide.py`.

It needs only the peer, so it can run in an environment of its own. The folder that it is given
holds the input's circuit and the wall in `circuits.qpy`, and the output's tensors in `output.npz`.
The last line printed is the loss, the CPU seconds of a call, and those of setting up and compiling.
"""

import json
import statistics
import sys
import time
import timeit
from pathlib import Path

from timing import use_one_core


def cpu_seconds(function, calls=30):
    """The median CPU time of a call, after one to warm up."""
    function()
    return statistics.median(
        timeit.repeat(function, timer=time.process_time, repeat=calls, number=1)
    )


def main(folder):
    import numpy as np
    import quimb.tensor as qtn
    from qiskit import qpy
    from qiskit_addon_aqc_tensor import generate_ansatz_from_circuit
    from qiskit_addon_aqc_tensor.objective import MaximizeStateFidelity
    from qiskit_addon_aqc_tensor.simulation.quimb import QuimbSimulator

    with open(folder / "circuits.qpy", "rb") as file:
        preparation, wall = qpy.load(file)
    first, *between, last = np.load(folder / "output.npz").values()
    state = qtn.MatrixProductState([first[0], *between, last[..., 0]], shape="lpr")
    began = time.process_time()
    ansatz, angles = generate_ansatz_from_circuit(
        preparation.compose(wall), qubits_initially_zero=True
    )
    settings = QuimbSimulator(qtn.CircuitMPS, autodiff_backend="jax")
    objective = MaximizeStateFidelity(qtn.CircuitMPS(wall.num_qubits, psi0=state), ansatz, settings)
    angles = np.array(angles)
    loss, _ = objective.loss_function(angles)
    setup = time.process_time() - began
    seconds = cpu_seconds(lambda: objective.loss_function(angles))
    print(json.dumps([float(loss), seconds, setup]))


if __name__ == "__main__":
    use_one_core()
    main(Path(sys.argv[1]))
