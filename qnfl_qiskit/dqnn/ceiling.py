"""The highest cost that any channel has on some pairs, whatever network would make it.

The cost is concave in the Choi matrix J, so it lies below its tangent M at any channel. And if
Lambda x I >= M, then Tr(M J) <= Tr Lambda for every channel. That makes the ceiling a proof.
"""

import numpy as np

from qnfl_qiskit.channels import choi_matrix
from qnfl_qiskit.dqnn.layers import Averaged, reshuffled
from qnfl_qiskit.dqnn.network import Network
from qnfl_qiskit.optimize.isometries import descend, random_starts
from qnfl_qiskit.support.linalg import adjoint
from qnfl_qiskit.support.threads import one_blas_thread

MAX_QUBITS = 8
"""Of the input and the output together."""

_WORK = 2e9  # steps times the cube of the Choi matrix's size: a few seconds
_MOST_STEPS = 3000
_TIGHT, _SLACK = 0.02, 1e-5  # how far the proof may stay above: a share of the loss, and a cost


def ceiling(network: Network, moments: Averaged) -> float | None:
    """Return a cost that some channel has, if it can be proved that none clearly tops it."""
    inputs, outputs = 2 ** network.widths[0], 2 ** network.widths[-1]
    size = inputs * outputs
    if size > 2**MAX_QUBITS:
        return None

    def tangent(choi: np.ndarray) -> tuple[float, np.ndarray]:
        matrix = choi.reshape(inputs, outputs, inputs, outputs).swapaxes(1, 2)
        cost, cotangent = moments.cost_and_cotangent(moments.inputs @ matrix.reshape(inputs**2, -1))
        slope = reshuffled(adjoint(moments.inputs) @ cotangent, inputs, outputs)
        return cost, (slope + adjoint(slope)) / 2

    def loss(isometry: np.ndarray) -> tuple[float, np.ndarray]:
        operators = isometry.reshape(size, outputs, inputs)
        cost, slope = tangent(choi_matrix(operators))
        moved = operators.mT.reshape(size, size) @ slope.T
        return 1 - cost, -2 * moved.reshape(size, inputs, outputs).mT.reshape(isometry.shape)

    def proved(choi: np.ndarray, share: float, slack: float) -> float | None:
        cost, slope = tangent(choi)
        dual = np.trace((slope @ choi).reshape((inputs, outputs) * 2), axis1=1, axis2=3)
        excess = np.linalg.eigvalsh(slope - np.kron(dual + adjoint(dual), np.eye(outputs)) / 2)[-1]
        gap = min(1 - cost, inputs * float(excess))
        return cost if gap <= share * (1 - cost) + slack else None

    with one_blas_thread(size):
        if (own := proved(network.chain.choi(), _TIGHT / 100, 0)) is not None:
            return own
        # With as many Kraus operators as J has rows, the cost has no lower maximum to be caught in.
        (start,) = random_starts((size * outputs, inputs), 1)
        best = descend(loss, start, 1e-10, min(_MOST_STEPS, int(_WORK / size**3)))
        if best.value <= _TIGHT * (1 - network.chain.cost(moments)):
            return 1.0
        return proved(choi_matrix(best.isometry.reshape(size, outputs, inputs)), _TIGHT, _SLACK)
