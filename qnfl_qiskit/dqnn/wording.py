"""How a trained network reads: its conclusion, a row for each figure, and what to do next."""

from typing import Any

import numpy as np

from qnfl_qiskit.dqnn.baselines import Costs
from qnfl_qiskit.dqnn.commutators import uncertainty_rows
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.support.display import counted, device_time, format_number, method_on
from qnfl_qiskit.widths import format_widths

Rows = list[tuple[str, str]]

_REMEDIES = {
    StopReason.MAX_ITERATIONS: "The steps ran out. Raise max_iterations to go on.",
    StopReason.FINISHED: "The steps ran out. Raise max_iterations or the budget.",
    StopReason.BUDGET: "The budget is spent. Raise it.",
    StopReason.CALLBACK: "The callback stopped the run.",
    StopReason.INTERRUPTED: "The run was interrupted. With a folder, repeating it goes on.",
}
_ABOVE_ONE = (
    "No true cost is above 1. The measured one is the difference of two swap tests, and their "
    "noise can move it either way."
)


def conclusion(fit: Any) -> str:
    verdict = "converged" if fit.converged else "has NOT converged"
    network = f"The dissipative network {format_widths(fit.network.widths)}"
    return f"{network} {verdict}, and its cost is {format_cost(fit.cost)}."


def rows(fit: Any) -> Rows:
    comparison = fit.comparison
    told = [("cost", _beside_baselines(comparison.training))]
    if fit.ceiling is not None and fit.ceiling < 1:
        told.append(("ceiling", f"{format_cost(fit.ceiling)} (the most that any channel has)"))
    if fit.measured_cost is not None:
        read = f"{fit.measured_cost:.4f} ± {fit.measured_cost_stderr:.4f}"
        told.append(("measured cost", f"{read} (by {fit.overlap}, with the backend's noise)"))
    if comparison.validation is not None:
        told.append(("validation cost", _beside_baselines(comparison.validation)))
    if fit.margin_stderr is not None:
        margin = f"{fit.margin:+z.4f} ± {fit.margin_stderr:.4f}"
        told.append(("margin", f"{margin} on validation, over {comparison.rival}"))
    if fit.distance is not None and fit.risk is not None:
        told.append(("risk", format_number(fit.risk)))
        told.append(("distance", f"{format_number(fit.distance)} from the target's Choi matrix"))
    if fit.uncertainty:
        told += uncertainty_rows(fit.uncertainty[-1])
    if fit.cnots is not None:
        told.append(("circuit", counted(fit.cnots, "CNOT")))
    work = [counted(fit.steps, "step"), counted(fit.evaluations, "evaluation")]
    work += [counted(fit.shots, "shot"), counted(fit.jobs, "job")] * bool(fit.shots)
    work += [device_time(fit.qpu_seconds, fit.device)] * bool(fit.qpu_seconds)
    told.append(("method", method_on(fit.optimizer, fit.device or fit.backend)))
    told += [("work", f"{', '.join(work)}, {fit.seconds:.3g} s"), ("seed", str(fit.seed))]
    return told if fit.folder is None else [*told, ("saved in", str(fit.folder))]


def notes(fit: Any, on_baselines: list[str]) -> list[str]:
    on_measuring = [_ABOVE_ONE] * ((fit.measured_cost or 0) > 1)
    return [*_verdict(fit), *on_baselines, *_on_mixed(fit), *on_measuring]


def _verdict(fit: Any) -> list[str]:
    if fit.converged and (fit.shots or fit.stop_reason != StopReason.MINIMUM):
        return []
    widen = "a wider hidden layer" if len(fit.network.widths) > 2 else "a hidden layer"
    if fit.stop_reason != StopReason.MINIMUM:
        return [_REMEDIES[fit.stop_reason]]
    if fit.shots:
        advice = (
            f"The cost is more than {fit.tol:g} below {format_cost(fit.ceiling or 1)}. Raise "
            f"the budget. If exact training ends here too, the network needs {widen}."
        )
        if fit.training.has_mixed_outputs and fit.device is not None:
            advice += " A device's noise in preparing and reading mixed outputs is learned too."
        return [advice]
    if fit.ceiling is None:
        return [
            "The cost is at a maximum. Whether any channel does better is not known: "
            f"another seed or {widen} will tell."
        ]
    if fit.converged:
        return ["No channel fits these pairs perfectly, and none does clearly better than this."]
    return [
        f"The cost is at a maximum, but some channel reaches {format_cost(fit.ceiling)}. "
        f"Try {widen}, or another seed."
    ]


def _on_mixed(fit: Any) -> list[str]:
    """Pure outputs pin a channel down far more than mixed ones, so only those are counted."""
    if not fit.training.has_mixed_outputs:
        return []
    inputs, told = fit.training.residuals().inputs, []
    if (spanned := np.linalg.matrix_rank(inputs, rtol=1e-8)) < inputs.shape[1]:
        told.append(
            f"The inputs span {spanned:,} of the {inputs.shape[1]:,} dimensions of operators, "
            "so other channels may fit them as well. Add random inputs."
        )
    if fit.target is not None and len(fit.target) == 1 and fit.training.inputs.ndim == 2:
        told.append(
            "The target keeps states pure, and the outputs are mixed. The network learns their "
            "noise too, which the risk and the distance count as its error."
        )
    return told


def format_cost(cost: float) -> str:
    """Show a cost with four decimals, or as its distance from 1 where those would hide it."""
    return f"1 - {1 - cost:.1e}" if 0 < 1 - cost < 1e-4 else f"{cost:.4f}"


def _beside_baselines(costs: Costs) -> str:
    others = ", ".join(
        f"{name}: {format_cost(each.mean())}" for name, each in costs.baselines.items()
    )
    return (
        f"{format_cost(costs.network.mean())} on {counted(len(costs.network), 'pair')} ({others})"
    )
