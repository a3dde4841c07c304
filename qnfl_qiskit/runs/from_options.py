"""A training from a command's options, which name files where Python gives objects."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.backends.work import Confirm
from qnfl_qiskit.channels import target_qubits
from qnfl_qiskit.data.generators import check_design, drawn_target, random_training_set
from qnfl_qiskit.data.io.files import (
    CIRCUIT_SUFFIXES,
    TEXT_SUFFIXES,
    read_circuit,
    read_target,
)
from qnfl_qiskit.data.training_set import TrainingSet, read_training_set
from qnfl_qiskit.options import checked_options, declared, design_of
from qnfl_qiskit.storage.folders import paid_folder, seed_for
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.files import read_array, user_path
from qnfl_qiskit.support.limits import is_wide

if TYPE_CHECKING:
    from qnfl_qiskit.training.result import TrainingResult


def with_circuits_read(given: Mapping[str, Any]) -> dict[str, Any]:
    names = [name for name in ("ansatz", "initial_circuit") if given.get(name) is not None]
    return {**given, **{name: read_circuit(given[name]) for name in names}}


def split_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options that describe the data, and the others with their files read."""
    options = with_circuits_read(given)
    of_data = {option.name: options.pop(option.name, None) for option in declared("data")}
    options["backend"] = resolve_backend(options.get("backend") or "exact", options.get("backends"))
    if options.get("validation") is not None:
        target = of_data["target"] and read_target(of_data["target"])
        options["validation"] = read_training_set(options["validation"], target)
    if options.get("initial_point") is not None:
        options["initial_point"] = read_array(user_path(options["initial_point"]))
    return of_data, options


def draw_data(
    given: Mapping[str, Any], seed: int, training: Mapping[str, Any] | None = None
) -> TrainingSet:
    """Read or generate the training set. The same seed gives the same target and inputs.

    A wide set takes seconds to simulate, so the options of its `training` are checked first.
    """
    options = checked_options(given, "data")
    qubits, target_file, data_file = options["qubits"], options["target"], options["data"]
    _refuse_swapped_files(target_file, data_file)
    target = None if target_file is None else read_target(target_file)
    if data_file is not None:
        if strays := [name for name in design_of(options) if given.get(name) is not None]:
            raise InputError(
                f"--{strays[0]} describes generated data, and --data reads them from a file. "
                "Give one or the other."
            )
        data = read_training_set(data_file, target)
        _check_qubits(qubits, data.system_qubits, data_file)
        return data.with_noise(options["noise"] or 0)
    if target is not None:
        found = target_qubits(target)
        _check_qubits(qubits, found, target_file)
        qubits = found
    if qubits is None:
        raise InputError("Say what to learn: give --qubits, --target FILE or --data FILE.")
    check_design(qubits, **design_of(options))
    if training is not None and is_wide(qubits):
        from qnfl_qiskit.training.setup import CircuitSetup

        blank = [[[1, 0]] * qubits]
        CircuitSetup(TrainingSet(blank, blank, qubits), training)
    if target is None:
        target = drawn_target(qubits, seed)
    return random_training_set(target, **design_of(options), noise=options["noise"], seed=seed)


def train_from_options(
    given: Mapping[str, Any],
    seed: int | None,
    out: Path | None,
    confirm: Confirm,
    progress: bool | None,
) -> "TrainingResult":
    """Make the data and train. Without a seed, the folder's is used."""
    from qnfl_qiskit.training.train import train

    of_data, options = split_options(given)
    if out is None and options["backend"].is_paid:
        out = _paid_folder(of_data, options, seed)
    seed = seed_for(out, seed)
    running: dict[str, Any] = {"confirm": confirm, "progress": progress, "check_on_aer": True}
    data = draw_data(of_data, seed, options)
    options["validation"] = options.get("validation") or data.held_out_for(seed)
    return train(data, seed=seed, out=out, **running, **options)


def _paid_folder(of_data: Mapping[str, Any], options: Mapping[str, Any], seed: int | None) -> Path:
    """Giving the seed that a run drew finds that run again."""
    from qnfl_qiskit.training.setup import CircuitSetup

    def folder(seed: int | None) -> Path:
        # The folder holds the seed, so without one it is named from the data of seed 0.
        setup = CircuitSetup(draw_data(of_data, seed or 0, options), options)
        return paid_folder(setup.kind, setup.as_stored(None, seed).identity, seed)

    unseeded = folder(None)
    return unseeded if seed in (None, seed_for(unseeded, None)) else folder(seed)


def _refuse_swapped_files(target: Path | None, data: Path | None) -> None:
    if target is not None and target.suffix.lower() == ".npz":
        raise InputError(
            f"--target takes a circuit or a matrix. If {target} holds training pairs, "
            "give it as --data; save a matrix with numpy.save."
        )
    if data and data.suffix.lower() in (*CIRCUIT_SUFFIXES, *TEXT_SUFFIXES):
        raise InputError(
            f"--data takes training pairs in an .npz file. If {data} is the circuit or "
            "matrix to learn, give it as --target."
        )


def _check_qubits(asked: int | None, found: int, file: Path) -> None:
    if asked not in (None, found):
        raise InputError(f"--qubits is {asked}, but {file} is for {found}. Leave --qubits out.")
