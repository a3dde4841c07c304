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
    """Each kind of folder imports only what draws it, since imports are most of the time."""
    from qnfl_qiskit.storage.folders import open_folder

    manifest = open_folder(folder)
    paper = manifest.settings.get("paper")
    if (x or y) and (manifest.kind != "study" or paper):
        raise InputError(f"--x and --y choose a sweep's axes, and {folder} holds no sweep.")
    if manifest.kind == "study":
        from qnfl_qiskit.studies.drawing import draw_study
        from qnfl_qiskit.studies.result import read_result

        if not paper:
            return draw_study(read_result(manifest), x, y)
        from qnfl_qiskit.papers import mandl, mandl_device

        module = mandl_device if paper.startswith(mandl_device.ON_DEVICE) else mandl
        return module.draw_paper(read_result(manifest))
    if manifest.kind == "dqnn-paper":
        from qnfl_qiskit.papers.hiesmayr import draw_paper

        return draw_paper(manifest)
    from qnfl_qiskit.plots import chip, dqnn, front, runs
    from qnfl_qiskit.plots.figure import save_figures
    from qnfl_qiskit.runs.loading import load_result

    if plots := {"training": runs, "shortening": front, "dqnn": dqnn}.get(manifest.kind):
        result = load_result(folder)
        figures = plots.run_figures(result) | chip.run_chip_figures(manifest.folder, result)
        return save_figures(figures, manifest.folder)
    raise InputError(f"{folder} holds no run or study ({manifest.kind}), and has nothing to draw.")
