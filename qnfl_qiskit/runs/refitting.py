"""`refit`: another fit to the counts that a run has kept, at no cost on any device."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qnfl_qiskit.circuits.ansatz import starting_angles
from qnfl_qiskit.circuits.choice import choose_ansatz, require_parameters
from qnfl_qiskit.circuits.counts import Estimate
from qnfl_qiskit.circuits.lowering import lower
from qnfl_qiskit.circuits.tomography import Tomogram
from qnfl_qiskit.losses.choice import problem_type
from qnfl_qiskit.losses.on_shots import Evidence, OnShots
from qnfl_qiskit.losses.problem import CircuitProblem
from qnfl_qiskit.methods.likelihood.control import DeviceErrors
from qnfl_qiskit.methods.likelihood.method import MaximumLikelihood, fit_evidence
from qnfl_qiskit.methods.likelihood.verdict import judge
from qnfl_qiskit.methods.tomography import Tomography
from qnfl_qiskit.optimize.monitor import State, StopReason
from qnfl_qiskit.options import checked_options, with_options
from qnfl_qiskit.runs.loading import load_result
from qnfl_qiskit.storage.folders import claim_run
from qnfl_qiskit.storage.identity import Identity, fingerprint
from qnfl_qiskit.support.errors import InputError
from qnfl_qiskit.support.seeds import Seed, resolve_seed, stream
from qnfl_qiskit.training import run_folder
from qnfl_qiskit.training.result import TrainingResult

_INHERITED = ("backend", "device", "overlap", "preparation", "cz", "side_by_side", "tol")


@with_options("ansatz")
def refit(
    result: TrainingResult | str | Path,
    ansatz: QuantumCircuit | None = None,
    *,
    seed: Seed = None,
    out: str | Path | None = None,
    **options: Any,
) -> TrainingResult:
    """Fit an ansatz to the counts of a run on shots, as its method does. Nothing is measured.

    Args:
        result: What `train` returned on a backend with shots, or its folder.
        ansatz: Any unitary circuit on the system qubits; by default the run's own.
        seed: Fixes the starts. Without one, one is drawn and recorded.
        out: A folder for the new result, which keeps the counts too.
    """
    run = load_result(result) if isinstance(result, str | Path) else result
    if not isinstance(run, TrainingResult):
        raise InputError(
            f"refit takes the result of train or its folder, not {type(run).__name__}."
        )
    problem = _problem_for(run, checked_options({**options, "ansatz": ansatz}, "ansatz"))
    if run.overlap == Tomography.name and run.counts is not None:
        reading = run.counts.readings["output"]
        fit = partial(_from_tomogram, run, problem, Tomogram.of(reading.counts))
        settings, counts = reading.angles, reading.counts
    else:
        evidence = evidence_of(run)
        if objection := MaximumLikelihood(_measuring(run)).objection(problem):
            raise InputError(objection)
        fit = partial(_refitted, run, problem, evidence)
        settings, counts = evidence.settings, evidence.counts
    if out is None:
        return fit(resolve_seed(seed))
    identity = Identity(
        {
            "counts": fingerprint(settings, *(each.counts for each in counts)),
            "ansatz": problem.ansatz.identity,
            "layers": problem.layers,
            "topology": problem.topology,
        }
    )
    with claim_run(out, run_folder.KIND, identity, seed) as manifest:
        run_folder.save_problem(manifest.folder, problem)
        if manifest.results is not None and (held := run_folder.mended_result(manifest, problem)):
            return held
        refitted = fit(manifest.seed)
        run_folder.save_result(manifest, refitted)
        return refitted


def has_likelihood(run: Any) -> bool:
    """Whether `likelihood` has a model of the circuits that a run on shots measures."""
    is_pure = isinstance(run, TrainingResult) and run.data.has_phases
    return is_pure and run.overlap != Tomography.name


def evidence_of(run: TrainingResult) -> Evidence:
    """Return a run's counts on its samples, with the model of the circuits that gave them."""
    kept, evidence = run.counts, None
    if kept is not None and not has_likelihood(run):
        raise InputError(
            "This reads the counts as likelihood does, which takes neither mixed states nor "
            "tomography. Go on with result.circuit, or refit a run of tomography."
        )
    if kept is not None and kept.ansatz is not None:
        measuring = CircuitProblem(run.data, lower(kept.ansatz))
        evidence = measuring.sampled(kept.is_noisy, _measuring(run)).evidence_in(kept)
    if evidence is None:
        cause = "Version 0.1 kept none." if run.shots else "Train on aer_shots or a device."
        raise InputError(f"This run has no counts to fit. {cause}")
    return evidence


def _measuring(run: TrainingResult) -> dict[str, Any]:
    return {"overlap": run.overlap, "shots": None, "as_written": False}


def _problem_for(run: TrainingResult, options: dict[str, Any]) -> CircuitProblem:
    data, own = run.data, run.problem
    if all(options[name] is None for name in ("ansatz", "layers", "topology", "initial_circuit")):
        return problem_type(data)(data, own.ansatz, own.layers, own.topology, own.validation)
    if options["ansatz"] is None:
        options["topology"] = options["topology"] or own.topology
    for_device = options["for_device"] or run.device is not None
    choice = choose_ansatz(data.system_qubits, data.known_dimension, options, for_device)
    require_parameters(choice.ansatz)
    return problem_type(data)(data, *choice[:3], own.validation, choice.wall)


def _refitted(
    run: TrainingResult, problem: CircuitProblem, evidence: Evidence, seed: int
) -> TrainingResult:
    began, rng = time.perf_counter(), stream(seed, "start")
    loss: OnShots = problem.sampled(False, _measuring(run))
    with loss.running():
        start = problem.start(starting_angles, rng)
        likelihood, fit, _ = fit_evidence(loss, evidence, start, rng, holds_back=False)
        known = run.systematic_error
        control = None if known is None else DeviceErrors(Estimate(known, 0.0), known)
        verdict = judge(likelihood, loss, fit, control)
    return TrainingResult(
        problem=problem,
        parameters=fit.angles,
        loss=verdict.miss.value,
        stderr=verdict.miss.stderr,
        converged=not verdict.faults,
        stop_reason=StopReason.FINISHED,
        history=[verdict.miss.value],
        evaluations=0,
        starts=fit.starts,
        fit_error=verdict.fit_error,
        systematic_error=verdict.systematic_error,
        misfit=verdict.misfit,
        remarks=verdict.faults + verdict.notes,
        seconds=time.perf_counter() - began,
        seed=seed,
        optimizer="refit",
        kept_counts=run.counts,
        **{name: getattr(run, name) for name in _INHERITED},
    )


def _from_tomogram(
    run: TrainingResult, problem: CircuitProblem, tomogram: Tomogram, seed: int
) -> TrainingResult:
    began, rng = time.perf_counter(), stream(seed, "start")
    loss = problem.sampled(run.cz is not None, _measuring(run))
    loss.tomogram = tomogram
    budget = {"budget": run.counts and run.counts.shots}
    method = Tomography(checked_options(budget, "backend", "training"))
    monitor = method.monitor(loss, State(problem.start(starting_angles, rng)), None, False)
    with loss.running():
        with monitor:
            method.run(loss, monitor, rng)
        outcome = vars(method.conclude(loss, monitor))
    outcome |= {name: getattr(run, name) for name in _INHERITED}
    outcome |= {"seconds": time.perf_counter() - began, "evaluations": 0, "kept_counts": run.counts}
    return TrainingResult(**outcome, problem=problem, seed=seed, optimizer="refit")
