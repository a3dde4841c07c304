"""One trial, from a target to the risk: the data that a command's options describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qnfl_qiskit.data.generators import check_design, random_target, random_training_set
from qnfl_qiskit.data.io.files import (
    CIRCUIT_SUFFIXES,
    TEXT_SUFFIXES,
    read_circuit,
    read_target,
    read_training_set,
)
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.storage.folders import find_folder
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import read_array, user_path
from qnfl_qiskit.support.seeds import resolve_seed

if TYPE_CHECKING:
    from qnfl_qiskit.backends.hardware.spending import Confirm
    from qnfl_qiskit.training.result import TrainingResult


@dataclass(frozen=True)
class DataSettings:
    """Data to read from the file `data`, or to generate for a random or given `target`."""

    qubits: int | None = None
    samples: int | None = None
    rank: int | None = None
    structure: str | None = None
    amplitudes: str | Sequence[float] | None = None
    target: Path | None = None
    data: Path | None = None


def draw_data(settings: DataSettings, seed: int) -> TrainingSet:
    """Read or generate the training set. The same seed gives the same target and inputs."""
    _refuse_swapped_files(settings)
    target = None if settings.target is None else read_target(settings.target)
    if settings.data is not None:
        _refuse_generator_options(settings)
        data = read_training_set(settings.data, target)
        _check_qubits(settings.qubits, data.system_qubits, settings.data)
        return data
    qubits = settings.qubits
    if settings.target is not None and target is not None:
        qubits = (
            len(target).bit_length() - 1 if isinstance(target, np.ndarray) else target.num_qubits
        )
        _check_qubits(settings.qubits, qubits, settings.target)
    if qubits is None:
        raise InputError("Say what to learn: give --qubits, --target FILE or --data FILE.")
    design: dict[str, Any] = {
        "samples": 1 if settings.samples is None else settings.samples,
        "rank": 1 if settings.rank is None else settings.rank,
        "structure": "random" if settings.structure is None else settings.structure,
        "amplitudes": "random" if settings.amplitudes is None else settings.amplitudes,
    }
    check_design(qubits, **design)
    if target is None:
        target = random_target(qubits, seed)
    return random_training_set(target, **design, seed=seed)


def run_trial(
    settings: DataSettings,
    *,
    ansatz: Path | None,
    initial_point: Path | None,
    seed: int | None,
    out: Path | None,
    max_qpu_seconds: float | None,
    confirm: "Confirm",
    progress: bool | None,
    **choices: Any,
) -> "TrainingResult":
    """Make the data and train, with `train`'s options. Without a seed, the folder's is used."""
    from qnfl_qiskit.backends.names import resolve_backend
    from qnfl_qiskit.training.train import train

    choices["backend"] = resolve_backend(choices["backend"], choices.pop("backends"))
    choices["ansatz"] = None if ansatz is None else read_circuit(ansatz)
    choices["initial_point"] = (
        None if initial_point is None else read_array(user_path(initial_point))
    )
    if out is None and choices["backend"].kind == "hardware":
        out = trial_folder(settings, seed, **choices)
    seed = seed_for(out, seed)
    return train(
        draw_data(settings, seed),
        seed=seed,
        out=out,
        max_qpu_seconds=max_qpu_seconds,
        confirm=confirm,
        progress=progress,
        check_on_aer=True,
        **choices,
    )


def trial_folder(settings: DataSettings, seed: int | None, **choices: Any) -> Path:
    """Name a paid run's folder. Giving the seed that a run drew finds that run again."""
    from qnfl_qiskit.training.setup import choose_setup

    # The folder holds the seed, so without one it is named from the data of seed 0.
    unseeded = choose_setup(draw_data(settings, 0), **choices).default_folder(None)
    if seed is None or seed == seed_for(unseeded, None):
        return unseeded
    return choose_setup(draw_data(settings, seed), **choices).default_folder(seed)


def seed_for(out: Path | None, seed: int | None) -> int:
    """Return the seed that was given, else the folder's, else a fresh one."""
    if seed is None and out is not None and (folder := find_folder(out)) is not None:
        return folder.seed
    return resolve_seed(seed)


def _refuse_swapped_files(settings: DataSettings) -> None:
    if settings.target is not None and settings.target.suffix.lower() == ".npz":
        raise InputError(
            f"--target takes a circuit or a matrix. If {settings.target} holds training pairs, "
            "give it as --data; save a matrix with numpy.save."
        )
    if settings.data and settings.data.suffix.lower() in (*CIRCUIT_SUFFIXES, *TEXT_SUFFIXES):
        raise InputError(
            f"--data takes training pairs in an .npz file. If {settings.data} is the circuit or "
            "matrix to learn, give it as --target."
        )


def _refuse_generator_options(settings: DataSettings) -> None:
    for name in ("samples", "rank", "structure", "amplitudes"):
        if getattr(settings, name) is not None:
            raise InputError(
                f"--{name} describes generated data, and --data reads them from a file. "
                "Give one or the other."
            )


def _check_qubits(asked: int | None, found: int, file: Path) -> None:
    if asked not in (None, found):
        raise InputError(f"--qubits is {asked}, but {file} is for {found}. Leave --qubits out.")
