"""`qnfl transpile`."""

from pathlib import Path

from qnfl_qiskit.cli.options import AnsatzOptions, BackendOptions, DataOptions, OutputOptions
from qnfl_qiskit.cli.output import show


def transpile(
    *,
    data: DataOptions = DataOptions(),
    model: AnsatzOptions = AnsatzOptions(),
    where: BackendOptions = BackendOptions(),
    optimizer: str | None = None,
    budget: int | None = None,
    max_iterations: int | None = None,
    tol: float | None = None,
    initial_point: Path | None = None,
    seed: int | None = None,
    out: Path | None = None,
    output: OutputOptions = OutputOptions(),
) -> None:
    """Write the circuits that a training would send to a device, with their cost.

    It takes the options of `qnfl train`, with fake_fez as the default backend, and submits nothing.

    Example: `qnfl transpile --qubits 2 --rank 4 --backend fake_fez --seed 1 --out compiled`

    Parameters
    ----------
    optimizer
        The training to estimate: likelihood, spsa, nft or adam.
    budget
        Its shots in all.
    max_iterations
        Its most steps.
    tol
        As in train. It changes neither circuits nor estimates.
    initial_point
        As in train. It changes neither circuits nor estimates.
    seed
        Fixes the target and the data, as in train; by default drawn and recorded.
    out
        A folder for the circuits; by default one under qnfl-runs.
    """
    from qnfl_qiskit.runs.transpiling import transpile_trial

    summary = transpile_trial(
        data.settings(),
        ansatz=model.ansatz,
        backend=where.backend or "fake_fez",
        seed=seed,
        layers=model.layers,
        topology=model.topology,
        for_device=model.for_device,
        optimizer=optimizer,
        overlap=where.overlap,
        shots=where.shots,
        budget=budget,
        max_iterations=max_iterations,
        out=out,
        backends=where.backends,
        progress=output.progress,
    )
    show(summary, output.json)
