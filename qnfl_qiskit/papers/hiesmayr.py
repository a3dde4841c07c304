"""The experiments and figures of Hiesmayr (arXiv:2212.12906), with a baseline beside them."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qnfl_qiskit import dqnn
from qnfl_qiskit.data.io.files import read_arrays
from qnfl_qiskit.dqnn.wording import format_cost
from qnfl_qiskit.optimize.monitor import Step, StopReason
from qnfl_qiskit.storage.folders import claim_folder
from qnfl_qiskit.storage.identity import Identity
from qnfl_qiskit.storage.manifest import Manifest
from qnfl_qiskit.support.display import Summary
from qnfl_qiskit.support.files import write_arrays
from qnfl_qiskit.support.progress import Progress
from qnfl_qiskit.support.seeds import Seed

KIND = "dqnn-paper"

_WIDTHS = (2, 2, 2)
_OPTIMIZERS = ("ascent", "lbfgs")
# The paper prints its updates at this round, and draws Example B at these training costs.
_UNITARY_ROUND = 55
_PAPER_COSTS = (0.84, 0.91)
_PROPERTIES_ROUNDS = 300
_FULL_CONVERGENCE = 1e-13
_PAIR_COUNTS = (70, 300, 1000, 10_000)
_LBFGS_STEPS = 1000
_FRESH_PAIRS = 20_000
_CASES = list(itertools.product((False, True), (1, 2)))
_RAY_POINTS = 81


@dataclass(frozen=True, repr=False)
class DqnnReproduction(Summary):
    """The costs that the experiments reached, each beside a constant output's, and the figures."""

    experiments: list[dict[str, Any]]
    seed: int
    folder: Path
    figures: list[Path]

    def as_dict(self) -> dict[str, Any]:
        paths = {"folder": str(self.folder), "figures": list(map(str, self.figures))}
        return {"experiments": self.experiments, "seed": self.seed, "backend": "exact", **paths}

    def _title(self) -> str:
        return f"Dissipative networks, trained on the exact cost, with seed {self.seed}"

    def _rows(self) -> list[list[str]]:
        costs = ("cost", "baseline", "validation_cost", "validation_baseline")
        return [["", "optimizer", "pairs", "training", "constant", "validation", "constant"]] + [
            [row["name"], row["optimizer"], f"{row['pairs']:,}"]
            + [format_cost(row[name]) for name in costs]
            for row in self.experiments
        ]

    def _notes(self) -> list[str]:
        return [
            "A learns a unitary, and B concurrence and purity. The paper reports 0.91 and 0.93 for "
            f"B, which a constant output beats. B with lbfgs takes up to {_LBFGS_STEPS:,} steps, "
            f"and is validated on {_FRESH_PAIRS:,} fresh pairs.",
            f"The figures are in {self.folder}.",
        ]


def reproduce_dqnn(
    out: str | Path, seed: Seed = None, progress: bool | None = None
) -> DqnnReproduction:
    """Run the paper's two examples, and draw its Figures 3 to 7 and two more into `out`."""
    with claim_folder(out, KIND, Identity({}), seed) as manifest:
        if manifest.results is None:
            total = 3 + len(_CASES) * len(_PAIR_COUNTS)
            with Progress("experiments", total, progress, "training") as bar:
                curves: dict[str, Any] = {}
                experiments = [
                    *_unitary(manifest, curves, bar),
                    *_properties(manifest.seed, curves, bar),
                    *_against_baseline(manifest.seed, curves, bar),
                ]
            write_arrays(manifest.folder / "curves.npz", **curves)
            manifest.record({"experiments": experiments})
        assert manifest.results is not None
        figures = draw_paper(manifest)
        return DqnnReproduction(
            manifest.results["experiments"], manifest.seed, manifest.folder, figures
        )


def draw_paper(manifest: Manifest) -> list[Path]:
    """Draw the paper's figures from what the folder holds."""
    from qnfl_qiskit.plots.dqnn_paper import paper_figures
    from qnfl_qiskit.plots.figure import save_figures

    manifest.finished_results()
    ascent, lbfgs = (dqnn.load_fit(_run_path(manifest, one)) for one in _OPTIMIZERS)
    curves = read_arrays(manifest.folder / "curves.npz")
    return save_figures(paper_figures(ascent, lbfgs, curves), manifest.folder)


def _unitary(manifest: Manifest, curves: dict[str, Any], bar: Progress) -> list[dict[str, Any]]:
    training, validation = dqnn.unitary_example(seed=manifest.seed)
    options = {"validation": validation, "seed": manifest.seed, "uncertainty": True}
    rows = []
    for name in _OPTIMIZERS:
        out = _run_path(manifest, name)
        fit = _train(training, optimizer=name, tol=_FULL_CONVERGENCE, out=out, **options)
        rows.append(_row("A", fit))
        bar.advance()
    _, path = _ascend(training, validation, manifest.seed, _UNITARY_ROUND + 1)
    curves["unitary_round"] = at = len(path) - 2
    curves["unitary_ray"] = _ray(path[at], path[at + 1], training, training)
    return rows


def _properties(seed: int, curves: dict[str, Any], bar: Progress) -> list[dict[str, Any]]:
    training, validation = dqnn.properties_example(seed=seed)
    fit, path = _ascend(training, validation, seed, _PROPERTIES_ROUNDS)
    early, paper = np.searchsorted(fit.history[:-2], _PAPER_COSTS)
    stages = [early, paper, fit.steps]
    curves["stage_rounds"], curves["stage_costs"] = stages, np.take(fit.history, stages)
    curves["properties_baselines"] = [fit.baseline, fit.validation_baseline]
    for name, pairs in {"training": training, "validation": validation}.items():
        curves[f"{name}_errors"] = [_errors(path[stage], pairs) for stage in stages]
        curves[f"{name}_ray"] = _ray(path[paper], path[paper + 1], training, pairs)
    curves["updates"] = np.diff([network.parameters[0].ravel() for network in path], axis=0)
    bar.advance()
    stopped = replace(fit, network=path[paper], history=fit.history[: paper + 1])
    return [_row(f"B, round {one.steps}", one) for one in (stopped, fit)]


def _against_baseline(seed: int, curves: dict[str, Any], bar: Progress) -> list[dict[str, Any]]:
    """Train Example B to the end, and score it on enough fresh pairs to see a small gain."""
    rows, costs, ceilings = [], [], []
    for mixed, copies in _CASES:
        pool, fresh = dqnn.properties_example(
            _PAIR_COUNTS[-1], _FRESH_PAIRS, copies=copies, mixed=mixed, seed=seed
        )
        name = f"B, {'mixed' if mixed else 'pure'}, {'2 copies' if copies == 2 else '1 copy'}"
        for count in _PAIR_COUNTS:
            training = dqnn.Pairs(pool.inputs[:count], pool.outputs[:count])
            fit = replace(
                _train(training, seed=seed, max_iterations=_LBFGS_STEPS), validation=fresh
            )
            costs.append([fit.validation_cost, fit.validation_baseline])
            rows += [_row(name, fit)] if count in (_PAIR_COUNTS[0], _PAIR_COUNTS[-1]) else []
            bar.advance()
        ceilings += [dqnn.two_copy_ceiling(*fresh)] if copies == 2 else []
    curves["pair_counts"], curves["ceilings"] = _PAIR_COUNTS, ceilings
    curves["fresh_costs"] = np.array(costs).reshape(2, 2, len(_PAIR_COUNTS), 2)
    return rows


def _train(training: dqnn.Pairs, **options: Any) -> dqnn.Fit:
    fit = dqnn.train(*training, progress=False, **options)
    if fit.stop_reason == StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    return fit


def _ascend(
    training: dqnn.Pairs, validation: dqnn.Pairs, seed: int, rounds: int
) -> tuple[dqnn.Fit, list[dqnn.Network]]:
    """Return the fit of the paper's method, and its network in every round."""
    steps: list[Step] = []
    options = {"optimizer": "ascent", "max_iterations": rounds}
    fit = _train(training, validation=validation, seed=seed, callback=steps.append, **options)
    return fit, [dqnn.Network.from_angles(_WIDTHS, step.angles) for step in steps]


def _ray(
    network: dqnn.Network, following: dqnn.Network, training: dqnn.Pairs, scored: dqnn.Pairs
) -> np.ndarray:
    """Return rows: step lengths, the cost with all perceptrons moved, and with each alone."""
    angles, gradient = np.array(network.parameters), np.array(network.gradient(*training))
    taken = np.linalg.norm(following.angles - network.angles) / np.linalg.norm(gradient)
    lengths = taken * np.linspace(-1, 4, _RAY_POINTS)
    moved = np.vstack([np.ones(len(angles)), np.eye(len(angles))])[:, :, None, None] * gradient
    moments = scored.moments()
    costs = [
        [dqnn.Network(_WIDTHS, angles + length * move).chain.cost(moments) for length in lengths]
        for move in moved
    ]
    return np.vstack([lengths, costs])


def _errors(network: dqnn.Network, pairs: dqnn.Pairs) -> np.ndarray:
    """Return each pair's four output probabilities, less the wanted ones."""
    found = [network.output(state).probabilities() for state in pairs.inputs]
    return np.array(found) - np.abs(pairs.outputs) ** 2


def _row(name: str, fit: dqnn.Fit) -> dict[str, Any]:
    left_out = ("uncertainty", "folder", "seed", "seconds", "evaluations", "stop_reason")
    return {"name": name, **{k: v for k, v in fit.as_dict().items() if k not in left_out}}


def _run_path(manifest: Manifest, optimizer: str) -> Path:
    return manifest.folder / f"unitary-{optimizer}"
