"""`qnfl analyze`."""

from typing import Any

from qnfl_qiskit.cli.options import OutputOptions, taking
from qnfl_qiskit.cli.output import show


@taking("data", "ansatz", without=["for_device", "initial_circuit"])
def analyze(
    *, seed: int | None = None, output: OutputOptions = OutputOptions(), **given: Any
) -> None:
    """Say what a training set can teach, and what would improve it, without training.

    Samples that overlap, directly or through others, form a cluster, and a set is OPR (orthogonal
    partitioning resistant) if it is one cluster. The known dimension is that of the inputs' span.
    An expected risk of 0 means that the data are enough for any target. With --ansatz or --layers
    it says how many samples that ansatz needs.

    Example: `qnfl analyze --qubits 3 --structure orthogonal --rank 2 --samples 4`

    Parameters
    ----------
    seed
        Fixes generated data, which are then those of `qnfl train` with this seed.
    """
    from qnfl_qiskit.analysis.analyze import analyze
    from qnfl_qiskit.runs.from_options import draw_data, split_options
    from qnfl_qiskit.support.seeds import resolve_seed

    of_data, options = split_options(given)
    shape = {name: options.get(name) for name in ("ansatz", "layers", "topology")}
    show(analyze(draw_data(of_data, resolve_seed(seed)), **shape), output.json)
