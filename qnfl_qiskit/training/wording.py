"""How a training's result reads: its conclusion first, and then a row for each figure."""

from typing import Any

from qnfl_qiskit.analysis.report import NO_BOUND
from qnfl_qiskit.support.display import counted, device_time, format_number, method_on

Rows = list[tuple[str, str]]

_HIGH_RISK = 0.05


def conclusion(result: Any) -> str:
    name, value = "risk", result.risk
    if value is None:
        name, value = "estimated risk", result.estimated_risk
    if value is None:
        name, value = "loss", result.loss
    figure = f"the {name} is {format_number(value)}."
    if not result.converged:
        return f"Training has NOT converged, and {figure}"
    is_high = name != "loss" and value > _HIGH_RISK + (result.least_risk or 0)
    return f"Training converged, {'but' if is_high else 'and'} {figure}"


def rows(result: Any, risk_note: str = "") -> Rows:
    data, report = result.data, result.report
    spanned = f"spanning {report.known_dimension:,} of {data.dimension:,} dimensions"
    samples = f"{counted(len(data), 'sample')} on {counted(data.system_qubits, 'qubit')}"
    return [
        *_risk(result, risk_note),
        *_loss(result),
        *_errors(result),
        *report.direction_rows(),
        ("data", f"{samples}, {spanned}"),
        ansatz_row(result),
        *_method(result),
        *cost_rows(result),
    ]


def ansatz_row(result: Any) -> tuple[str, str]:
    layers = result.layers
    shape = "your own" if layers is None else counted(layers, f"{result.topology} layer")
    size = f"{counted(len(result.parameters), 'angle')}, {counted(result.cnots, 'CNOT')}"
    return "ansatz", f"{shape}, {size}"


def cost_rows(result: Any) -> Rows:
    cost = [counted(result.starts, "start")] * (result.starts > 1)
    cost += [counted(result.evaluations, "evaluation")] * bool(result.evaluations)
    cost += [counted(result.shots, "shot"), counted(result.jobs, "job")] * bool(result.shots)
    cost += [device_time(result.qpu_seconds, result.device)] * bool(result.qpu_seconds)
    told = [("cost", ", ".join([*cost, f"{result.seconds:.3g} s"])), ("seed", str(result.seed))]
    return told if result.folder is None else [*told, ("saved in", str(result.folder))]


def packing_rows(places: int) -> Rows:
    return [("side by side", f"on {places:,} places of the chip")] * (places > 1)


def _method(result: Any) -> Rows:
    told = [("method", method_on(result.optimizer, result.device or result.backend))]
    if result.preparation is not None:
        gates = "" if result.cz is None else f"; up to {result.cz:,} two-qubit gates in a circuit"
        told.append(("outputs", f"by {result.preparation}{gates}"))
    return told + packing_rows(result.side_by_side)


def _risk(result: Any, note: str) -> Rows:
    risk = "unknown without a target" if result.risk is None else format_number(result.risk) + note
    told = [("risk", risk)]
    if result.estimated_risk is not None:
        stderr = result.estimated_risk_stderr
        bar = "unknown, from one sample" if stderr is None else format_number(stderr)
        told.append(("estimated risk", f"{format_number(result.estimated_risk)} ± {bar}"))
    if result.least_risk is not None:
        least = format_number(result.least_risk)
        return [*told, ("least risk", f"{least} (of any unitary, against this channel)")]
    return told + (result.report.theory_rows() if result.bound_applies else [NO_BOUND])


def _loss(result: Any) -> Rows:
    told = [("loss", format_number(result.loss))]
    if result.overlap is not None:
        source = f"measured by {result.overlap}" if result.shots else "estimated from the counts"
        told = [("loss", f"{result.loss:.4f} ± {result.stderr:.4f} ({source})")]
    if result.shots:
        told.append(("noise floor", f"{result.noise_floor:.4f} ± {result.noise_floor_stderr:.4f}"))
    if result.floor:
        told.append(("floor", f"{format_number(result.floor)} (the least that any unitary has)"))
    if (check := result.aer_check) is not None:
        told.append(
            ("loss on Aer", f"{format_number(max(0.0, check['loss']))} ({check['covered']})")
        )
    if result.validation_loss is not None:
        told.append(("held-out loss", format_number(result.validation_loss)))
    return told


def _errors(result: Any) -> Rows:
    told = []
    if result.fit_error is not None:
        told.append(("fit error", f"{format_number(result.fit_error)} (from shot noise)"))
    if result.systematic_error is not None:
        seen = f"{format_number(result.systematic_error)} (from the device's own errors)"
        unseen = "none seen, though a few times the fit error could hide"
        told.append(("systematic error", seen if result.systematic_error else unseen))
    if result.misfit is not None:
        told.append(("misfit", f"{result.misfit:.1%} of the counts' structure is unexplained"))
    return told
