"""`qnfl plot`."""

from json import dumps
from pathlib import Path


def plot(folder: Path, /, *, x: str | None = None, json: bool = False) -> None:
    """Draw a run or a study again from what is stored, as PNG and PDF in its folder.

    Example: `qnfl plot results --x rank`

    Parameters
    ----------
    folder
        The folder that was named with --out. A study need not have finished.
    x
        For a sweep, the grid key along the axis; by default the one with the most values.
    json
        Print one JSON object in place of the list of files.
    """
    from qnfl_qiskit.studies.drawing import draw

    figures = [str(path) for path in draw(folder, x)]
    print(dumps({"figures": figures}, indent=2) if json else "\n".join(figures))
