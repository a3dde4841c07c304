"""A study's statistics, point by point, and its CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit.grid import ZERO_RISK, grid_options
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.studies.sources import target_columns
from qnfl_qiskit.studies.store import Store
from qnfl_qiskit.studies.trials import Measures
from qnfl_qiskit.support.files import atomic_file

SUCCESS_ON_SHOTS = 0.01
MATCH_DISTANCE = 4

_TRIAL_COLUMNS = ("repetition", *Measures._fields)

_MEANS = (
    "expected_risk",
    "bound",
    "noise_floor",
    "evaluations",
    "total_shots",
    "jobs",
    "starts",
    "cnots",
    "gradient_variance",
    "validation_loss",
    "floor",
    "least_risk",
    "choi_distance",
)
_SUMS = ("qpu_seconds", "training_seconds", "seconds")
_COLUMNS = (
    "loss",
    "risk",
    "converged",
    "risk_deviation",
    "condition_number",
    "bound_applies",
    *_MEANS,
    *_SUMS,
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def summarize(store: Store, manifest: Manifest) -> list[dict[str, Any]]:
    """Return a row for each point that has trials. Unconverged trials count like all others."""
    rows = []
    for point in store.points:
        trials = np.fromiter(store.read(point, _COLUMNS), [(name, float) for name in _COLUMNS])
        if len(trials):
            target = target_columns(manifest, point)
            statistics = point_statistics(trials, target["target_name"] is not None)
            rows.append({**point, **target, **statistics})
    return rows


def point_statistics(trials: np.ndarray, has_fixed_target: bool) -> dict[str, Any]:
    count, risks, losses = len(trials), trials["risk"], trials["loss"]
    risk = float(risks.mean())
    stderr = low = high = None
    if count > 1 and not math.isnan(risk):
        from scipy.special import stdtrit

        stderr = float(risks.std(ddof=1)) / math.sqrt(count)
        half_width = float(stdtrit(count - 1, 0.975)) * stderr
        low, high = max(0.0, risk - half_width), min(1.0, risk + half_width)
    # An ansatz that cannot fit Haar-random targets simply misses what is expected for them.
    is_tested = not has_fixed_target and not np.isnan(trials["expected_risk"]).any()
    bound_applies = is_tested or not (trials["bound_applies"] == 0).any()
    distance, matches = _compare(trials, stderr) if is_tested else (None, None)
    enough = np.where(trials["total_shots"] > 0, SUCCESS_ON_SHOTS, ZERO_RISK)
    enough += np.nan_to_num(trials["least_risk"])
    statistics = {
        "trials": count,
        "unconverged": count - int(trials["converged"].sum()),
        "risk": risk,
        "risk_stderr": stderr,
        "risk_low": low,
        "risk_high": high,
        "median_risk": float(np.median(risks)),
        "success_share": None if math.isnan(risk) else float(np.mean(risks <= enough)),
        "bound_applies": bound_applies,
        "distance": distance,
        "matches": matches,
        "loss": float(losses.mean()),
        "loss_min": float(losses.min()),
        "loss_max": float(losses.max()),
        "condition_number": float(np.median(trials["condition_number"])),
        **{name: _mean(trials[name]) for name in _MEANS},
        **{name: float(trials[name].sum()) for name in _SUMS},
    }
    return {name: None if value != value else value for name, value in statistics.items()}


def _mean(values: np.ndarray) -> float:
    """Trials of format 1 lack some measures."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def _compare(trials: np.ndarray, stderr: float | None) -> tuple[float | None, bool]:
    """Return the mean risk's distance from the expected one, and whether the two match.

    The standard error is the exact one of perfect training. One estimated from few trials of
    these skewed risks is often far too small, and one wild trial would hide behind its own spread.
    """
    excess = float((trials["risk"] - trials["expected_risk"]).mean())
    exact = float(np.linalg.norm(trials["risk_deviation"])) / len(trials)
    if exact > 0:
        return excess / exact, abs(excess) <= MATCH_DISTANCE * exact
    if abs(excess) <= ZERO_RISK:
        return 0.0, True
    # Perfect training has no spread here, so this is a miss however the trials scatter.
    return (excess / stderr if stderr else None), False


def trial_columns() -> list[str]:
    return [*grid_options(), *_TRIAL_COLUMNS]


def trial_rows(store: Store, manifest: Manifest) -> Iterator[tuple[Any, ...]]:
    """Yield the values of `trial_columns` for every trial."""
    flags = [_TRIAL_COLUMNS.index(name) for name in ("converged", "bound_applies")]
    for point in store.points:
        keys = {**point, "target": target_columns(manifest, point)["target"]}
        for row in map(list, store.read(point, _TRIAL_COLUMNS)):
            for at in flags:
                row[at] = None if row[at] is None else bool(row[at])
            yield (*keys.values(), *row)


def write_records(path: Path, records: Sequence[dict[str, Any]]) -> None:
    """Write rows that share their keys; without any, no file is left."""
    if records:
        write_csv(path, list(records[0]), (tuple(record.values()) for record in records))
    else:
        path.unlink(missing_ok=True)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
    with atomic_file(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="", write_through=True)
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(
            [_as_text(cell) if type(cell) is str else cell for cell in row] for row in rows
        )
        text.detach()


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's name as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
