"""`qnfl train`."""

from pathlib import Path

from qnfl_qiskit.cli.options import AnsatzOptions, BackendOptions, DataOptions, OutputOptions
from qnfl_qiskit.cli.output import confirmation, show


def train(
    *,
    data: DataOptions = DataOptions(),
    model: AnsatzOptions = AnsatzOptions(),
    where: BackendOptions = BackendOptions(),
    optimizer: str | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    budget: int | None = None,
    initial_point: Path | None = None,
    seed: int | None = None,
    out: Path | None = None,
    output: OutputOptions = OutputOptions(),
) -> None:
    """Train a circuit, and compare its risk with the bound.

    Example: `qnfl train --qubits 4 --rank 2 --samples 6 --seed 1 --out run`

    Parameters
    ----------
    optimizer
        conditioned, lbfgs, adam, likelihood, spsa or nft; by default the best for the backend.
    tol
        The loss at which to stop (default 1e-6).
    max_iterations
        The most steps to take.
    budget
        On shots, the most shots in all; by default as many as the data need.
    initial_point
        Starting angles in an .npy file, such as a run's parameters.npy.
    seed
        Fixes the target, the data, the start and the shots; by default drawn and recorded.
    out
        A folder for the run. The same command on the same folder resumes it. On real
        hardware there always is one, by default under qnfl-runs.
    """
    from qnfl_qiskit.runs.from_options import run_trial

    result = run_trial(
        data.settings(),
        ansatz=model.ansatz,
        seed=seed,
        out=out,
        layers=model.layers,
        topology=model.topology,
        for_device=model.for_device,
        backend=where.backend or "exact",
        backends=where.backends,
        overlap=where.overlap,
        shots=where.shots,
        budget=budget,
        max_qpu_seconds=where.max_qpu_seconds,
        confirm=confirmation(where.yes),
        optimizer=optimizer,
        tol=tol,
        max_iterations=max_iterations,
        initial_point=initial_point,
        progress=output.progress,
    )
    show(result, output.json)
