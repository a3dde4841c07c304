"""Draw a study's figures into its folder, from what is stored there."""

from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from qnfl_qiskit.studies.places import measured_chips
from qnfl_qiskit.studies.result import StudyResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ON_DEVICE = "on the device "
"""How the `paper` of a study that ran the experiments on a device begins."""

_PHASE_SAMPLES = 4


def draw_study(result: StudyResult, x: str | None = None, y: str | None = None) -> list[Path]:
    from qnfl_qiskit.plots.chip import chip_figures
    from qnfl_qiskit.plots.device_paper import experiments_figure
    from qnfl_qiskit.plots.figure import save_figures

    chips: dict[str, Figure] = {}
    for chip, noise in measured_chips(result.folder):
        chips |= chip_figures(chip, noise, f"chip-{len(chips) + 1}" if chips else "chip")
    if str(result.manifest.settings["paper"]).startswith(ON_DEVICE):
        risks = save_figures({"experiments": experiments_figure(result.summary)}, result.folder)
    else:
        risks = _draw_risks(result, x, y)
    return risks + save_figures(chips, result.folder)


def _draw_risks(result: StudyResult, x: str | None, y: str | None) -> list[Path]:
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
