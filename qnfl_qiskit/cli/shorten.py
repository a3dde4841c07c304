"""`qnfl shorten`."""

import re
from pathlib import Path
from typing import Any

from qnfl_qiskit.cli.options import OutputOptions
from qnfl_qiskit.cli.output import show
from qnfl_qiskit.support.errors import InputError


def shorten(
    source: Path,
    /,
    *,
    topology: str | None = None,
    tol: float | None = None,
    effort: float | None = None,
    seconds: float | None = None,
    backend: str | None = None,
    backends: Path | None = None,
    seed: int | None = None,
    out: Path | None = None,
    output: OutputOptions = OutputOptions(),
) -> None:
    """Search for the circuit with the fewest CNOTs, on up to 6 qubits.

    Example: `qnfl shorten circuits/toffoli.qasm --topology line --out short`

    Parameters
    ----------
    source
        A circuit or a matrix, an .npz of training pairs, or the folder of `qnfl train`.
    topology
        all, line, ring, or edges such as 0-1,1-2,1-3. By default all, or line with --backend.
    tol
        The infidelity to allow: 1e-8, or the floor of rounded data if that is higher. For a run on
        shots, by default what its counts cannot tell apart.
    effort
        Scales the work after which the search ends if it has found nothing shorter. Default: 1.
    seconds
        Search for this long instead.
    backend
        A device such as fake_fez, whose gate noise is counted along the front. Nothing is run.
    backends
        The file of backend entries, if not backends.yaml in the working folder.
    seed
        Fixes the search; by default drawn and recorded.
    out
        A folder for the circuits; by default a new one under qnfl-runs. The same command on the
        same folder goes on with its search.
    """
    from qnfl_qiskit.backends.names import resolve_backend
    from qnfl_qiskit.runs.shortening import shorten
    from qnfl_qiskit.storage.folders import default_folder, seed_for
    from qnfl_qiskit.storage.identity import Identity

    read, seed = _read(source), seed_for(out, seed)
    if out is None:
        asked = Identity({"source": str(source), "topology": topology, "tol": tol})
        out = default_folder("shortening", asked, seed=seed)
    result = shorten(
        read,
        _edges(topology),
        tol=tol,
        effort=effort,
        seconds=seconds,
        backend=backend and resolve_backend(backend, backends),
        seed=seed,
        out=out,
        progress=output.progress,
    )
    show(result, output.json)


def _read(source: Path) -> Any:
    from qnfl_qiskit.data.io.files import read_target
    from qnfl_qiskit.data.training_set import read_training_set
    from qnfl_qiskit.runs.loading import load_result
    from qnfl_qiskit.support.files import user_path

    if user_path(source).is_dir():
        return load_result(source)
    return read_training_set(source) if source.suffix.lower() == ".npz" else read_target(source)


def _edges(topology: str | None) -> Any:
    if topology is None or not any(map(str.isdigit, topology)):
        return topology
    edges = [
        re.fullmatch(r"(\d{1,9})-(\d{1,9})", edge) for edge in topology.replace(",", " ").split()
    ]
    if not all(edges):
        raise InputError(f"--topology takes edges such as 0-1,1-2, not {topology!r}.")
    return [(int(edge[1]), int(edge[2])) for edge in edges if edge]
