"""`qnfl plot`."""

from json import dumps
from pathlib import Path

from qnfl_qiskit.support.errors import InputError


def plot(
    folder: Path, /, *, x: str | None = None, y: str | None = None, json: bool = False
) -> None:
    """Draw a run or a study again from what is stored, as PNG and PDF in its folder.

    Example: `qnfl plot results --x rank`

    Parameters
    ----------
    folder
        The folder that was named with --out. A study need not have finished.
    x
        For a sweep, the grid key along the axis; by default the one with the most values.
    y
        For a sweep, what to draw: risk (default), median_risk, success_share, gradient_variance,
        loss, validation_loss, starts, or another column of summary.csv.
    json
        Print one JSON object in place of the list of files.
    """
    figures = [str(path) for path in _draw(folder, x, y)]
    print(dumps({"figures": figures}, indent=2) if json else "\n".join(figures))


def _draw(folder: Path, x: str | None, y: str | None) -> list[Path]:
    from qnfl_qiskit.papers import hiesmayr
    from qnfl_qiskit.plots import chip, dqnn, front, runs
    from qnfl_qiskit.plots.figure import save_figures
    from qnfl_qiskit.runs.loading import load_result
    from qnfl_qiskit.storage.folders import open_folder
    from qnfl_qiskit.studies import drawing, result

    manifest = open_folder(folder)
    if (x or y) and (manifest.kind != result.KIND or manifest.settings["paper"]):
        raise InputError(f"--x and --y choose a sweep's axes, and {folder} holds no sweep.")
    if manifest.kind == result.KIND:
        return drawing.draw_study(result.read_result(manifest), x, y)
    if manifest.kind == hiesmayr.KIND:
        return hiesmayr.draw_paper(manifest)
    if plots := {"training": runs, "shortening": front, "dqnn": dqnn}.get(manifest.kind):
        figures = plots.run_figures(load_result(folder)) | chip.run_chip_figures(manifest.folder)
        return save_figures(figures, manifest.folder)
    raise InputError(f"{folder} holds no run or study ({manifest.kind}), and has nothing to draw.")
