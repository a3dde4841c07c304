"""Draw a study's figures into its folder, from what is stored there."""

from pathlib import Path

from qnfl_qiskit.studies.places import measured_chips
from qnfl_qiskit.studies.result import StudyResult


def draw_study(result: StudyResult, x: str | None = None, y: str | None = None) -> list[Path]:
    from qnfl_qiskit.plots.figure import save_figures
    from qnfl_qiskit.plots.studies import measure_of, risk_figure

    measure = measure_of(result.summary, y)
    name = ("risk" if y is None and measure == "loss" else measure) + (f"-by-{x}" if x else "")
    risks = save_figures({name: risk_figure(result.summary, x, y)}, result.folder)
    return risks + draw_chips(result.folder)


def draw_chips(study: Path) -> list[Path]:
    from qnfl_qiskit.plots.chip import chip_figures
    from qnfl_qiskit.plots.figure import save_figures

    figures: dict = {}
    for chip, noise in measured_chips(study):
        figures |= chip_figures(chip, noise, f"chip-{len(figures) + 1}" if figures else "chip")
    return save_figures(figures, study)
