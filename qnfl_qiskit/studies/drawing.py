"""Draw a run's or a study's figures into its folder, from what is stored there."""

from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from qnfl_qiskit.storage.folders import WorkFolder, open_folder
from qnfl_qiskit.studies.result import KIND, StudyResult, read_result
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.training import run_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PHASE_SAMPLES = 4


def draw(folder: str | Path, x: str | None = None) -> list[Path]:
    """Draw whatever the folder holds. `x` is the key along the axis of a sweep's figure."""
    work = open_folder(folder)
    if x is not None and (work.kind != KIND or work.settings["paper"]):
        raise InputError(f"--x chooses the axis of a sweep's figure, and {folder} holds no sweep.")
    if work.kind == KIND:
        return draw_study(read_result(work), x)
    if work.kind == run_folder.KIND:
        from qnfl_qiskit.plots.runs import run_figures

        return _save(run_figures(run_folder.load_training(work)), work)
    if work.kind in ("dqnn", "dqnn-paper"):
        from qnfl_qiskit.papers.hiesmayr import draw_dqnn

        return draw_dqnn(work)
    raise InputError(f"{folder} holds no run or study ({work.kind}), and has nothing to draw.")


def draw_study(result: StudyResult, x: str | None = None) -> list[Path]:
    from qnfl_qiskit.plots.paper import paper_figures, phases_figure
    from qnfl_qiskit.plots.studies import risk_figure

    if not result.work.settings["paper"]:
        name = "risk" if x is None else f"risk-by-{x}"
        return _save({name: risk_figure(result.summary, x)}, result.work)
    figures = {}
    candidates = [
        trial
        for trial in result.trials()
        if trial["structure"] == "orthogonal" and trial["samples"] == _PHASE_SAMPLES
    ]
    if candidates:
        low, high = (result.replay(pick(candidates, key=itemgetter("risk"))) for pick in (min, max))
        figures["figure1"] = phases_figure(low, high)
    return _save(figures | paper_figures(result.summary), result.work)


def _save(figures: "dict[str, Figure]", work: WorkFolder) -> list[Path]:
    from qnfl_qiskit.plots.figure import save_figure

    return [path for name, one in figures.items() for path in save_figure(one, work.path / name)]
