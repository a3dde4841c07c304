"""Plain version."""

from collections.abc import Sequence

import numpy as np

from qnfl_qiskit.data.chain.mps import MatrixProductState
from qnfl_qiskit.engine.chain.route import BLOCK, INPUT, Route


class ChainEngine:
    def __init__(
        self,
        route: Route,
        inputs: Sequence[MatrixProductState],
        outputs: Sequence[MatrixProductState],
    ) -> None:
        self._route, self._pairs = route, list(zip(inputs, outputs, strict=True))
        self.seconds = 0.0

    def log_fidelities(self, blocks: np.ndarray) -> np.ndarray:
        return self.derivatives(blocks, False)[0]

    def derivatives(self, blocks: np.ndarray, back: bool = True) -> tuple[np.ndarray, np.ndarray]:
        route = self._route
        flat = np.take_along_axis(blocks.reshape(-1, 16), route.entries, 1)
        logs, slopes = [], np.zeros((len(self._pairs), len(blocks), 16), complex)
        for j, (given, wanted) in enumerate(self._pairs):
            front, tape, low = np.ones(1, complex), [], 1
            for kind, item, (before, closed, opened, _) in zip(*route[:3], strict=True):
                rows = low << before
                if kind == BLOCK:
                    matrix = flat[item].reshape(1 << opened, -1)
                elif kind == INPUT:
                    tensor, rows = given.tensors[item], 1
                    low = tensor.shape[2]
                    matrix = tensor.transpose(2, 0, 1) if closed else tensor.transpose(2, 1, 0)
                    matrix = matrix.reshape(low << opened, -1)
                else:
                    tensor = wanted.tensors[item].conj()
                    matrix = tensor.transpose(2, 1, 0) if closed else tensor.transpose(1, 2, 0)
                    matrix = matrix.reshape(tensor.shape[2] << opened, -1)
                front = front.reshape(rows, matrix.shape[1], -1)
                tape.append((kind, item, matrix, front))
                front = front[..., 0] @ matrix.T if front.shape[2] == 1 else matrix @ front
            logs.append(2 * np.log(abs(front.item())))
            adjoint = 1 / front
            for kind, item, matrix, front in reversed(tape if back else []):
                adjoint = adjoint.reshape(len(front), len(matrix), -1)
                if kind == BLOCK:
                    slopes[j, item, route.entries[item]] = (adjoint @ front.mT).sum(0).ravel()
                adjoint = adjoint[..., 0] @ matrix if front.shape[2] == 1 else matrix.T @ adjoint
        return np.array(logs), 2 * slopes.reshape(len(logs), -1, 4, 4)
