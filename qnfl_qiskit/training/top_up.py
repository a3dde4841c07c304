"""Claiming a run's folder with a larger budget than it has had, to buy only the difference."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from qnfl_qiskit.losses.objective import Objective
from qnfl_qiskit.methods.method import Method
from qnfl_qiskit.storage.folders import claim_run, find_folder
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.errors import InputError, RunError

_PENDING = "is_being_topped_up"


@contextmanager
def claim_training(
    out: str | Path,
    kind: str,
    identity: Identity,
    seed: int | None,
    method: Method,
    objective: Callable[[], Objective],
) -> Iterator[Manifest]:
    """The earlier result stays in the folder until the new one replaces it.

    The caller is shown an unfinished run. If it fails before anything is sent, the folder is as it
    was, so that it can be given another budget.
    """
    held, asked = find_folder(out), identity.settings.get("budget")
    budget = asked
    if held is not None and held.kind == kind and held.settings.get("budget") != asked:
        method.earlier = held.earlier
        if method.can_top_up(objective(), held.settings.get("budget")):
            budget = held.settings.get("budget")
    same = identity if budget == asked else identity | Identity({"budget": budget})
    with claim_run(out, kind, same, seed) as manifest:
        before, jobs = replace(manifest), _jobs(manifest.folder)
        if budget != asked:
            budgets = [*manifest.earlier.get("budgets", ()), budget]
            manifest.earlier = {**manifest.earlier, "budgets": budgets, _PENDING: True}
            manifest.settings = identity.as_stored()
            manifest.record(None)
        if _PENDING in manifest.earlier:
            manifest.earlier = {k: v for k, v in manifest.earlier.items() if k != _PENDING}
            manifest.results = None
        method.earlier = manifest.earlier
        try:
            yield manifest
        except (InputError, RunError, KeyboardInterrupt):
            if budget != asked and manifest.results is None and _jobs(manifest.folder) == jobs:
                before.record(None)
            raise


def _jobs(folder: Path) -> set[Path]:
    return set(folder.glob("journal/job-*.json"))
