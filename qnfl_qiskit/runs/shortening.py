"""`shorten`: from a run, pairs, a matrix or a circuit to the circuit with the fewest CNOTs."""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qnfl_qiskit.backends.names import resolve_backend
from qnfl_qiskit.circuits.synthesis import flattened
from qnfl_qiskit.compiling.search.coupling import Edges, edges_of
from qnfl_qiskit.compiling.search.gates import Gates
from qnfl_qiskit.compiling.search.goal import Goal
from qnfl_qiskit.compiling.search.limits import DEFAULT_TOL, check_qubits, checked_limits
from qnfl_qiskit.compiling.search.noise import error_on
from qnfl_qiskit.compiling.search.search import Search
from qnfl_qiskit.compiling.search.starts import on_edges
from qnfl_qiskit.data.training_set import TrainingSet
from qnfl_qiskit.optimize.monitor import StopReason
from qnfl_qiskit.runs.short_result import KIND, ShortResult, fields_at, save_short, stored_front
from qnfl_qiskit.runs.telling_apart import CountsTest
from qnfl_qiskit.storage.checkpoints import Checkpoints
from qnfl_qiskit.storage.folders import claim_run
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.display import counted, format_number
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.progress import Progress
from qnfl_qiskit.support.seeds import Seed, resolve_seed
from qnfl_qiskit.support.signals import terminating_after
from qnfl_qiskit.training.result import TrainingResult
from qnfl_qiskit.training.run_folder import save_data, save_target
from qnfl_qiskit.unitaries import as_complex_array, as_unitary, bare_gates, require_bound

MAX_GATES = 100_000


def shorten(
    source: Any,
    topology: Any = None,
    *,
    tol: float | None = None,
    effort: float | None = None,
    seconds: float | None = None,
    backend: Any = None,
    seed: Seed = None,
    out: str | Path | None = None,
    progress: bool | None = None,
) -> ShortResult:
    """Search for the circuit with the fewest CNOTs. Ctrl-C returns the best so far.

    Args:
        source: A matrix, a circuit, a `TrainingSet` or a training's result, on up to 6 qubits. Of
            the last two only the pairs are read, and a result's circuit is the one to beat. Of
            a run on shots, the counts are read in place of the outputs.
        topology: "all", "line", "ring", a list of edges or a `CouplingMap`. By default "all", or
            "line" with a `backend`.
        tol: The infidelity to allow: 1e-8, or the floor of rounded data if that is higher. For a
            run on shots, by default what its counts cannot tell apart.
        effort: Scales the work after which the search ends if it has found nothing shorter. One
            seed and effort give one circuit, on any number of cores.
        seconds: Search for this long instead.
        backend: A device, by name or as a `BackendV2`, whose gate noise is counted along the
            front. Nothing is run on it.
        seed: Fixes the search. Without one, one is drawn and recorded.
        out: A folder for the run. Repeating the call goes on with its search.
        progress: Whether to show progress; by default in terminals and notebooks.
    """
    began = time.perf_counter()
    data, circuit, matrix = _read_source(source)
    test = CountsTest(source) if getattr(source, "counts", None) is not None else None
    is_by_counts = test is not None and tol is None
    if tol is None:
        tol = max(DEFAULT_TOL, data.loss_floor) if test is None else test.tol
    tol, effort, seconds = checked_limits(tol, effort, seconds)
    if topology is None:
        topology = "all" if backend is None else "line"
    edges = edges_of(topology, data.system_qubits)
    seed = None if seed is None else resolve_seed(seed)
    device, target = (None, None) if backend is None else _device(backend, data.system_qubits)
    goal = (
        _goal_of(data, edges, tol, test) if matrix is None else Goal.of_unitary(matrix, edges, tol)
    )
    given = [] if circuit is None else [on_edges(circuit, goal)]

    with ExitStack() as stack:
        manifest = checkpoints = None
        if out is not None:
            stack.enter_context(terminating_after())
            manifest = stack.enter_context(claim_run(out, KIND, _identity(goal, data, given), seed))
            seed, checkpoints = manifest.seed, Checkpoints(manifest.folder)
            save_data(manifest.folder, data)
            if data.target is not None:
                save_target(manifest.folder, data.target, data.target_circuit)
        saved = next(checkpoints.load("search"), None) if checkpoints else None
        if saved is None:
            earlier = [] if manifest is None else stored_front(manifest.folder, goal.qubits)
            search = Search.start(goal, resolve_seed(seed), [*given, *earlier])
        else:
            search, began = Search.from_arrays(goal, saved), began - float(saved["seconds"])

        def save() -> None:
            if checkpoints is not None:
                spent = time.perf_counter() - began
                checkpoints.save("search", seconds=spent, **search.as_arrays())

        with Progress("shortening", show=progress, unit="move") as bar:
            shown = search.moves

            def after_round() -> None:
                nonlocal shown
                bar.advance(search.moves - shown, _status(search))
                shown = search.moves
                if checkpoints is not None and checkpoints.is_due:
                    save()

            stop_reason = StopReason.FINISHED if seconds is None else StopReason.BUDGET
            try:
                save()
                bar.advance(0, _status(search))
                search.run(effort, seconds, after_round)
            except KeyboardInterrupt:
                stop_reason = StopReason.INTERRUPTED
        save()
        front = search.front(given)
        points = [each for each in front if all(each.cnots <= own.cnots for own in given)]
        if test is not None and is_by_counts:
            points = test.fewest(points, goal)
            tol = max(tol, float(f"{1.06 * points[-1].error:.2g}"))  # rounded up to two digits
        result = ShortResult(
            **fields_at(points[-1], data, tol),
            points=points,
            coupling=_name_of(topology, edges),
            device=device,
            device_errors=[error_on(target, each, goal.inputs.size) for each in points if device],
            stop_reason=stop_reason,
            history=[each.error for each in points],
            evaluations=search.moves,
            seconds=time.perf_counter() - began,
            seed=search.seed,
            backend="exact",
            optimizer="shorten",
            tol=tol,
        )
        result.remarks += _remarks(result, front[-1], is_by_counts)
        if manifest is not None:
            save_short(manifest, result)
        return result


def _read_source(source: Any) -> tuple[TrainingSet, QuantumCircuit | None, np.ndarray | None]:
    """Return the pairs, the circuit to beat in elementary gates, and the matrix if it was given."""
    if isinstance(source, TrainingSet | TrainingResult):
        data = source if isinstance(source, TrainingSet) else source.data
        check_qubits(data.system_qubits)
        return data, None if isinstance(source, TrainingSet) else _elementary(source.circuit), None
    if not isinstance(source, np.ndarray | list | tuple) and not hasattr(source, "num_qubits"):
        raise InputError(
            "source must be a matrix, a circuit, a TrainingSet or the result of train, not a "
            f"{type(source).__name__}. Read a file with qnfl.read_target or TrainingSet.load, "
            "and a run with qnfl.load_result."
        )
    circuit = None
    if isinstance(source, QuantumCircuit):
        source = bare_gates(source, "source")
        check_qubits(source.num_qubits)
        require_bound(source, "source")
        circuit = _elementary(source)
    elif hasattr(source, "num_qubits"):
        check_qubits(source.num_qubits or 0)
    else:
        check_qubits(math.isqrt(as_complex_array(source, "source").size).bit_length() - 1)
    matrix = as_unitary(source, "source").copy()
    # One maximally entangled pair holds a whole unitary, and its loss is the infidelity.
    entangled = np.eye(len(matrix), dtype=complex).reshape(1, -1) / np.sqrt(len(matrix))
    return TrainingSet.from_checked(matrix, None, entangled), circuit, matrix


def _elementary(circuit: QuantumCircuit) -> QuantumCircuit:
    flat = flattened(circuit)
    if len(flat) > MAX_GATES:
        raise InputError(
            f"The circuit has {len(flat):,} gates, and the limit is {MAX_GATES:,}. "
            "Give its matrix, or a run's training set."
        )
    return flat


def _goal_of(data: TrainingSet, edges: Edges, tol: float, test: CountsTest | None) -> Goal:
    """An orthonormal basis weighs all known directions alike, however faint the pairs have them."""
    geometry = data.geometry
    outputs = data.known_outputs if test is None else test.outputs
    return Goal(geometry.basis, outputs, geometry.cluster_dimensions, edges, tol)


def _device(backend: Any, qubits: int) -> tuple[str, Target]:
    backend = resolve_backend(backend)
    if not backend.is_noisy:
        raise InputError(
            f"The backend {backend.name!r} has no gate noise to count. "
            "Give a device such as fake_fez, or leave backend out."
        )
    with backend.open_to_compile() as runner:
        target = runner.target
    if target is None or qubits > (target.num_qubits or qubits):
        raise InputError(f"{backend.name!r} is no device of {qubits} qubits. Use a larger one.")
    return backend.name, target


def _identity(goal: Goal, data: TrainingSet, given: list[Gates]) -> Identity:
    return Identity(
        {
            "qubits": goal.qubits,
            "data": data.fingerprint,
            "precision": float(f"{data.precision:.2g}"),
            "edges": goal.edges,
            "tol": goal.tol,
            "circuit": fingerprint(given[0].pairs) if given else None,
        }
    )


def _name_of(topology: Any, edges: Edges) -> str:
    if isinstance(topology, str):
        return {"a": "all pairs", "l": "a line", "r": "a ring"}[topology.strip().lower()[0]]
    return "the edges " + ",".join(f"{a}-{b}" for a, b in edges)


def _status(search: Search) -> str:
    return counted(search.best.cnots, "CNOT")


def _remarks(result: ShortResult, exact: Gates, is_by_counts: bool) -> list[str]:
    remarks = []
    if is_by_counts:
        remarks.append(
            "The errors are distances from the run's fit, not from the target. This is the "
            "shortest circuit found that the run's counts cannot tell from that fit. Its angles "
            "were then fitted to the counts, which can take it further from the run's fit."
        )
    if result.stop_reason == StopReason.INTERRUPTED:
        remarks.append("The search was interrupted, and this is the best circuit so far.")
    if not result.converged and exact.cnots > result.cnots:
        remarks.append(
            f"No circuit as short as the run's fits its pairs within tol. One of {exact.cnots:,} "
            "CNOTs does: shorten the training set to get it."
        )
    explained = 10 * max(result.tol, result.data.loss_floor, 1e-14)
    if result.converged and result.loss - result.floor > explained:
        remarks.append(
            f"No unitary fits these pairs: the one that is read off them leaves a loss of "
            f"{format_number(result.loss)}. A tol above their noise spares the CNOTs that fit it."
        )
    return remarks
