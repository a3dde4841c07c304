"""Draw a study's figures into its folder, from what is stored there."""

from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from qnfl_qiskit.studies.result import StudyResult

if TYPE_CHECKING:
    pass

_PHASE_SAMPLES = 4


def draw_study(result: StudyResult, x: str | None = None, y: str | None = None) -> list[Path]:
    from qnfl_qiskit.plots.figure import save_figures
    from qnfl_qiskit.plots.paper import paper_figures, phases_figure
    from qnfl_qiskit.plots.studies import measure_of, risk_figure

    if not result.manifest.settings["paper"]:
        measure = measure_of(result.summary, y)
        name = ("risk" if y is None and measure == "loss" else measure) + (f"-by-{x}" if x else "")
        return save_figures({name: risk_figure(result.summary, x, y)}, result.folder)
    figures = {}
    candidates = [
        trial
        for trial in result.trials()
        if trial["structure"] == "orthogonal" and trial["samples"] == _PHASE_SAMPLES
    ]
    if candidates:
        low, high = (result.replay(pick(candidates, key=itemgetter("risk"))) for pick in (min, max))
        figures["figure1"] = phases_figure(low, high)
    return save_figures(figures | paper_figures(result.summary), result.folder)
