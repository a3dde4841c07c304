"""Which method trains a network on a given backend, and the loss that it works on."""

from collections.abc import Sequence
from typing import Any

from qnfl_qiskit.backends.backend import Backend
from qnfl_qiskit.dqnn.comparisons import Preparations, SwapTests
from qnfl_qiskit.dqnn.from_outputs import EstimatedLoss, FromOutputs
from qnfl_qiskit.dqnn.methods import METHODS
from qnfl_qiskit.dqnn.pairs import Pairs
from qnfl_qiskit.dqnn.swap_loop import SWAP_METHODS, SwapLoss
from qnfl_qiskit.methods.method import Method
from qnfl_qiskit.support.errors import InputError, check_choice

OPTIMIZERS = (*METHODS, *SWAP_METHODS)

_LONG_MEMORY = 40  # a channel's faint Kraus operators make narrow valleys
_STALL_ON_SHOTS = 1e-4  # estimates are far coarser than this


def choose_training(
    optimizer: str,
    widths: Sequence[int],
    pairs: Pairs,
    backend: Backend,
    options: dict[str, Any],
) -> tuple[Method, Any]:
    """The loss also turns its parameters into a `network` or a `chain_at`, and back.

    `options` gains the settings of L-BFGS, and on shots a default `overlap`.
    """
    name = check_choice("optimizer", optimizer, OPTIMIZERS)
    options["lbfgs"] = {"memory": _LONG_MEMORY} if pairs.has_mixed_outputs else {}
    if backend.takes_shots:
        options["lbfgs"]["stall"] = _STALL_ON_SHOTS
        return _on_shots(name, widths, pairs, backend, options)
    if not backend.has_amplitudes:
        raise InputError(
            f"The backend {backend.name} would only repeat a dissipative network's exact training. "
            "Train with the backend 'exact', and check the result here with evaluate."
        )
    if name not in METHODS:
        raise InputError(
            f"The optimizer {name!r} trains a dissipative network by swap tests, so it needs a "
            f"backend with shots, such as aer_shots. Without one, use: {', '.join(METHODS)}."
        )
    return METHODS[name](options), METHODS[name].loss_type(widths, pairs.moments())


def _on_shots(
    name: str, widths: Sequence[int], pairs: Pairs, backend: Backend, options: dict[str, Any]
) -> tuple[Method, Any]:
    if options["as_written"]:
        raise InputError("A dissipative network's outputs are prepared. Leave as_written out.")
    tests = SwapTests(Preparations(pairs, backend.is_noisy), options["overlap"])
    options["overlap"] = tests.test.name
    if name in METHODS:
        return FromOutputs(options, name), EstimatedLoss(widths, tests, name)
    return SWAP_METHODS[name](options), SwapLoss(widths, tests)
