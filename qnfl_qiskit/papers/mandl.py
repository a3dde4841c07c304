"""The three experiments of Mandl, Barzen, Leymann and Vietz (arXiv:2309.13711), as a study."""

from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from qnfl_qiskit.grid import Row
from qnfl_qiskit.studies.definition import MAX_TRIALS, read_study
from qnfl_qiskit.studies.result import StudyResult
from qnfl_qiskit.studies.sweep import run_study
from qnfl_qiskit.studies.tables import MATCH_DISTANCE
from qnfl_qiskit.studies.wording import (
    DISTANCE_READING,
    READING,
    RISK_COLUMNS,
    THEORY_COLUMNS,
    cells,
    clock,
    total,
    unconverged_note,
)
from qnfl_qiskit.support.display import counted, format_number
from qnfl_qiskit.support.errors import check_choice, check_count
from qnfl_qiskit.support.limits import MAX_SYSTEM_QUBITS
from qnfl_qiskit.support.seeds import Seed

QUBITS, LAYERS, REPETITIONS = 6, 400, 200
PROTOCOL_REPETITIONS = 2
FIGURES = {"varying-rank": 3, "orthogonal": 5, "dependent": 6}

# The authors take all 1,000 steps, however small the loss has become.
_PROTOCOL = {"optimizer": "adam", "tol": 0}
_KEYS_OF: dict[str, Any] = {name: {"optimizer": name} for name in ("conditioned", "lbfgs")} | {
    "adam": _PROTOCOL
}
_PHASE_SAMPLES = 4


def experiment_grids(qubits: int) -> list[dict[str, Any]]:
    """Return the data of the three experiments. The first grid is that of varying rank."""
    d = 2**qubits
    sizes = [2**power for power in range(qubits + 1)]
    varying = {"structure": "varying-rank", "rank": sorted({1, 2, min(4, d), d}), "samples": sizes}
    return [varying] + [
        {"structure": structure, "rank": d // samples, "samples": samples}
        for structure in ("orthogonal", "dependent")
        for samples in sizes
    ]


def paper_study(
    qubits: int = QUBITS, repetitions: int = REPETITIONS, optimizer: str = "conditioned"
) -> dict[str, Any]:
    """Return the paper's experiments as a study. Other sizes keep its angles per matrix entry."""
    grids, keys = experiment_grids(qubits), _KEYS_OF[optimizer]
    if keys != _PROTOCOL:
        grids.append(
            {**grids[0], **_PROTOCOL, "repetitions": min(repetitions, PROTOCOL_REPETITIONS)}
        )
    return {
        "qubits": qubits,
        "layers": round(LAYERS * 4 ** (qubits - QUBITS) * QUBITS / qubits),
        "repetitions": repetitions,
        **keys,
        "grids": grids,
    }


def reproduce(
    out: str | Path,
    *,
    qubits: int = QUBITS,
    repetitions: int = REPETITIONS,
    optimizer: str = "conditioned",
    seed: Seed = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> "Reproduction":
    """Run the paper's three experiments, and draw its Figures 1 and 3 to 6 into `out`.

    `qubits` and `repetitions` scale it; `optimizer="adam"` is the authors' protocol throughout.
    As with `sweep`, whose other options these are, a second call runs only what is missing.
    """
    qubits = check_count("qubits", qubits, 2, MAX_SYSTEM_QUBITS)
    repetitions = check_count("repetitions", repetitions, maximum=MAX_TRIALS)
    optimizer = check_choice("optimizer", optimizer, _KEYS_OF)
    study = paper_study(qubits, repetitions, optimizer)
    result = run_study(
        read_study({**study, "seed": seed}),
        out,
        draw_paper,
        workers=workers,
        scheduler=scheduler,
        progress=progress,
        paper=f"{qubits} qubits with {optimizer}",
    )
    return Reproduction(**vars(result))


def draw_paper(result: StudyResult) -> list[Path]:
    """Draw the paper's figures from what the folder holds, finished or not."""
    from qnfl_qiskit.plots.figure import save_figures
    from qnfl_qiskit.plots.paper import paper_figures, phases_figure

    paper, figures = Reproduction(**vars(result)), {}
    if trials := [
        trial
        for trial in paper.trials()
        if trial["structure"] == "orthogonal" and trial["samples"] == _PHASE_SAMPLES
    ]:
        extremes = (pick(trials, key=itemgetter("risk")) for pick in (min, max))
        figures["figure1"] = phases_figure(*map(paper.replay, extremes))
    return save_figures(figures | paper_figures(paper.points, paper.protocol_points), paper.folder)


class Reproduction(StudyResult):
    """The paper's study. `points` are its three experiments, in the order of its figures."""

    @property
    def points(self) -> list[Row]:
        ours = [row for row in self.summary if not _follows_protocol(row)]
        return sorted(ours or self.summary, key=place_in_paper)

    @property
    def protocol_points(self) -> list[Row]:
        """The first experiment under the authors' protocol."""
        rows = filter(_follows_protocol, self.summary)
        return [row for row in rows if row["structure"] == "varying-rank"]

    def _title(self) -> str:
        first = self.points[0]
        return (
            f"Mandl et al. at {first['qubits']} qubits and {first['layers']:,} layers: "
            f"{counted(total(self.points, 'trials'), 'training')} "
            f"on the exact loss, by the optimizer {first['optimizer']}"
        )

    def _rows(self) -> Sequence[Sequence[str]]:
        return paper_table(self.points, [*RISK_COLUMNS, *THEORY_COLUMNS, "distance"])

    def _notes(self) -> Sequence[str]:
        points = self.points
        misses = sum(not row["matches"] for row in points)
        if misses:
            verdict = f"The risk misses the expected one at {misses} of the {len(points)} points."
        else:
            farthest = max(abs(row["distance"]) for row in points)
            verdict = (
                f"All {len(points)} points lie within {MATCH_DISTANCE} standard errors of their "
                f"expected risk, the farthest at {farthest:.1f}."
            )
        converged = unconverged_note(points) or ["Every training converged."]
        return [
            f"{READING} {DISTANCE_READING}",
            " ".join([verdict, *converged]),
            self._outliers(),
            self._closing(),
        ]

    def _outliers(self) -> str:
        rows = self.protocol_points
        worst = max((row for row in rows if row["expected_risk"] == 0), key=lambda row: row["risk"])
        return (
            f"Figure 4 and the outliers come from {counted(total(rows, 'trials'), 'training')} by "
            f"the authors' protocol ({clock(total(rows, 'seconds'))} of computing), of which "
            f"{total(rows, 'unconverged'):,} did not converge. Where 0 is expected, it left a mean "
            f"risk of up to {format_number(worst['risk'])}: at rank {worst['rank']} with "
            f"{counted(worst['samples'], 'sample')}, where the condition number is "
            f"{worst['condition_number']:,.0f}."
        )


def paper_table(points: Sequence[Row], columns: Sequence[str]) -> list[list[str]]:
    """Return a row for each point, under a header. A figure is named in its first row only."""
    rows, previous = [["figure", "rank", "samples", *columns]], None
    for row in points:
        figure = f"{FIGURES[row['structure']]} {row['structure']}"
        label, previous = "" if figure == previous else figure, figure
        rows.append([label, str(row["rank"]), str(row["samples"]), *cells(row, columns)])
    return rows


def _follows_protocol(row: Row) -> bool:
    return all(row[key] == value for key, value in _PROTOCOL.items())


def place_in_paper(row: Row) -> tuple[int, int, int]:
    figure = FIGURES[row["structure"]]
    return figure, row["rank"] if figure == 3 else 0, row["samples"]
