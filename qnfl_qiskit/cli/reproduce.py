"""`qnfl reproduce`."""

from pathlib import Path
from typing import Any, Literal

from qnfl_qiskit.cli.options import OutputOptions, Yes, taking
from qnfl_qiskit.cli.output import confirmation, show
from qnfl_qiskit.support.errors import InputError

_ON_DEVICE = ("amplitudes", "overlap", "budget", "backends", "max_qpu_seconds", "max_shots")
_TAKES = {
    "qnfl": ("qubits", "repetitions", "optimizer", "workers", "scheduler"),
    "dqnn": (),
    "device": ("qubits", "repetitions", "workers", "backend", "yes", *_ON_DEVICE),
}


@taking(*_ON_DEVICE, without=["amplitudes", "budget"])
def reproduce(
    paper: Literal["qnfl", "dqnn", "device"] = "qnfl",
    /,
    *,
    out: Path,
    qubits: int | None = None,
    repetitions: int | None = None,
    optimizer: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    backend: str | None = None,
    amplitudes: str | None = None,
    budget: int | None = None,
    yes: Yes = False,
    output: OutputOptions = OutputOptions(),
    **on_device: Any,
) -> None:
    """Run a paper's experiments, and draw its figures.

    Example: `qnfl reproduce --qubits 4 --repetitions 20 --out paper`

    Parameters
    ----------
    paper
        qnfl for the paper on entangled training data, dqnn for that on dissipative networks,
        device for the first paper's experiments on a device.
    out
        A folder for the trials, tables and figures. The same command runs only what is missing.
    qubits
        System qubits (default 6, as in the paper; on a device 2, or else 3).
    repetitions
        Trials at each point (default 200, as in the paper; on a device 20).
    optimizer
        conditioned (default), lbfgs, or adam for the authors' protocol throughout.
    seed
        Fixes all targets and data; by default drawn and recorded.
    workers
        Local worker processes; by default one for each core.
    scheduler
        The address of a Dask scheduler, whose workers are used instead.
    backend
        For device: fake_fez (default) or another model, ibm, or an entry of backends.yaml.
    amplitudes
        For device: equal (default), or random as in the paper, which takes far more shots.
    budget
        For device: each trial's shots; by default what its data need.
    """
    options: dict[str, Any] = {
        "qubits": qubits,
        "repetitions": repetitions,
        "optimizer": optimizer,
        "workers": workers,
        "scheduler": scheduler,
        "backend": backend,
        "amplitudes": amplitudes,
        "budget": budget,
        "yes": yes or None,
        **on_device,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if name := next((name for name in given if name not in _TAKES[paper]), None):
        takers = " and ".join(f"reproduce {each}" for each in _TAKES if name in _TAKES[each])
        raise InputError(f"--{name.replace('_', '-')} is for {takers} only. Leave it out.")
    if paper == "qnfl":
        from qnfl_qiskit.papers import mandl

        show(mandl.reproduce(out, seed=seed, progress=output.progress, **given), output.json)
    elif paper == "device":
        from qnfl_qiskit.papers.mandl_device import reproduce_device

        given["confirm"] = confirmation(given.pop("yes", False))
        show(reproduce_device(out, seed=seed, progress=output.progress, **given), output.json)
    else:
        from qnfl_qiskit.papers.hiesmayr import reproduce_dqnn

        show(reproduce_dqnn(out, seed=seed, progress=output.progress), output.json)
