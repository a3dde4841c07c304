"""Compiled circuits as QPY, as OpenQASM, and drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qnfl_qiskit.circuits.qasm import to_qasm3
from qnfl_qiskit.compiling.native import circuit_cost
from qnfl_qiskit.data.io.circuit_files import write_qpy
from qnfl_qiskit.support.files import atomic_file, write_text
from qnfl_qiskit.support.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DRAWN_GATES = 1500
_MAX_DRAWN_NAME = 40
_FOLD = 40
_PRIVATE_USE = 0xF0000  # the first of 65,534 characters that no text of Qiskit's holds


def write_circuits(
    circuits: Sequence[QuantumCircuit], folder: Path, progress: bool | None
) -> list[str]:
    """Write all circuits and draw the first, and return the files' names."""
    digits = len(str(len(circuits) - 1))
    stems = [f"circuit_{index:0{digits}}" for index in range(len(circuits))]
    write_qpy(folder / "circuits.qpy", circuits)
    with Progress("writing", len(circuits), progress, unit="circuit") as bar:
        for stem, circuit in zip(stems, circuits, strict=True):
            write_text(folder / f"{stem}.qasm", to_qasm3(circuit))
            bar.advance()
    names = ["circuits.qpy", *(f"{stem}.qasm" for stem in stems)]
    if len(circuits[0]) > _MAX_DRAWN_GATES:
        return names
    text, picture = f"{stems[0]}.txt", f"{stems[0]}.png"
    write_text(folder / text, f"{circuits[0].draw('text', idle_wires=False, fold=120)}\n")
    figure = circuit_figure(circuits[0])
    # The drawing fills its axes. To find that out, "tight" would lay out every gate twice more.
    frame = figure.axes[0].get_position().transformed(figure.transFigure - figure.dpi_scale_trans)
    with atomic_file(folder / picture) as file:
        figure.savefig(file, format="png", dpi=90, bbox_inches=frame)
    return [*names, text, picture]


def circuit_figure(circuit: QuantumCircuit) -> "Figure":
    """Draw a compiled circuit, in which only the parameters still have a user's names.

    Qiskit and Matplotlib would read those as LaTeX. So placeholders that are as wide are drawn,
    and then replaced by the names as plain text.
    """
    from matplotlib.figure import Figure

    padding = chr(_PRIVATE_USE)
    names = {
        code: parameter.name[:_MAX_DRAWN_NAME]
        for code, parameter in enumerate(circuit.parameters, _PRIVATE_USE + 1)
    }
    placeholders = [Parameter(chr(code) + padding * len(name)) for code, name in names.items()]
    lines = -(-circuit.depth() // _FOLD) * (circuit_cost(circuit, None).qubits + 2)
    figure = Figure(figsize=(0.55 * _FOLD, 0.6 * lines))
    ax = figure.add_axes((0, 0, 1, 1))
    circuit.assign_parameters(placeholders).draw("mpl", idle_wires=False, fold=_FOLD, ax=ax)
    for label in ax.texts:
        text = label.get_text().replace(r"\pi", "π").replace("$", "").replace(padding, "")
        if (named := text.translate(names)) != text:
            label.set(text=named, parse_math=False)
    return figure
