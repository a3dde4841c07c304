import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from qnfl_qiskit import InputError, plots
from qnfl_qiskit.grid import grid_options
from qnfl_qiskit.plots.paper import paper_figures
from qnfl_qiskit.plots.studies import risk_figure

USUAL = dict.fromkeys(grid_options()) | {
    **{"structure": "random", "qubits": 2, "rank": 1, "samples": 1, "target": "haar"},
    **{"backend": "exact", "optimizer": "conditioned", "trials": 5, "unconverged": 0},
    **{"bound": 0.1, "expected_risk": 0.2, "distance": 0.5, "bound_applies": True},
}


def summary(**grid):
    rng, rows = np.random.default_rng(0), []
    for values in itertools.product(*grid.values()):
        risk = rng.uniform(0.3, 0.7)
        interval = {"risk": risk, "risk_low": risk - 0.01, "risk_high": risk + 0.02}
        rows.append(USUAL | interval | dict(zip(grid, values, strict=True)))
    return rows


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_means_and_intervals_lie_where_the_summary_says():
    rows, ax = summary(rank=[1, 2], samples=[4, 1, 2]), Figure().add_subplot()
    for row in rows:
        row["layers"] = row["rank"] * row["samples"]  # follows from the others: not a series
    assert plots.plot_risk(rows, ax=ax) is ax
    assert legend(ax) == [
        "rank 1, layers 1 to 4",
        "rank 2, layers 2 to 8",
        "lower bound",
        "expected risk",
    ]
    assert "backend exact, optimizer conditioned" in ax.get_title().replace("\n", " ")
    wanted = sorted(rows[3:], key=lambda row: row["samples"])
    line, _, (bars,) = ax.containers[1]
    assert np.allclose(line.get_xydata(), [(row["samples"], row["risk"]) for row in wanted])
    ends = np.array(bars.get_segments())[:, :, 1]
    assert np.allclose(ends, [(row["risk_low"], row["risk_high"]) for row in wanted])


def test_a_fixed_targets_bounds_are_labelled_as_haar_means():
    ax = plots.plot_risk(summary(target=["fixed"]), ax=Figure().add_subplot())
    assert legend(ax)[1:] == ["lower bound (Haar mean)", "expected risk (Haar mean)"]


def test_a_crowded_study_is_split_into_panels():
    figure = risk_figure(summary(backend=["a", "b"], rank=[1, 2, 4], budget=[1, 10, 100, 1000]))
    assert [ax.get_title().split("backend ")[1][0] for ax in figure.axes] == ["a", "b"]
    assert [(len(ax.containers), ax.get_xscale()) for ax in figure.axes] == [(3, "log")] * 2


def test_a_circuit_and_networks_share_their_panels_and_are_named_first():
    rows = summary(widths=[None, "2-2", "2-3-2"], noise=[0, 0.2], samples=[1, 2, 4])
    for row in rows:
        row["tol"] = 1e-6
        if row["widths"]:
            tol = 1e-10 if row["noise"] else 1e-8
            row.update(optimizer="lbfgs", tol=tol, bound_applies=False, expected_risk=None)
    clean, noisy = risk_figure(rows).axes
    for ax in (clean, noisy):
        assert legend(ax)[:3] == ["circuit", "network 2-2", "network 2-3-2"]
        assert "tol" not in ax.get_title()
    assert clean.get_ylim() == noisy.get_ylim()
    assert ["learns the noise" in legend(ax)[-1] for ax in (clean, noisy)] == [False, True]


def test_a_legend_stays_within_its_axes():
    ax = plots.plot_risk(summary(rank=range(1, 41)), x="samples", ax=Figure().add_subplot())
    assert legend(ax)[9:11] == ["rank 10", "and 30 more"]


@pytest.mark.parametrize("x", [None, "budget", "backend"])
def test_names_stay_text_and_gaps_are_drawn(x):
    rows = summary(backend=[r"$\oops$", "exact"], budget=[None, 100], risk_low=[None])
    figure = risk_figure(rows, x)
    figure.draw_without_rendering()
    assert sum(len(bars[0].get_xdata()) for bars in figure.axes[0].containers) == 4


def test_figure_3_draws_equation_38():
    figures = paper_figures(summary(structure=["varying-rank"], rank=[2], samples=[1, 2, 4]), [])
    assert list(figures) == ["figure3"]
    sizes, bounds = figures["figure3"].axes[0].lines[0].get_data()
    assert (sizes[0], sizes[-1]) == (1, 4)
    assert np.allclose(bounds, np.maximum(0, 1 - ((2 * sizes) ** 2 + 5) / 20))


@pytest.mark.parametrize(
    "grid",
    [
        {"samples": [1, 2, 3, 4, 5, 6, 7, 8, 100, 101]},
        {"budget": [10_000, 11_000, 12_000, 1_000_000]},
        {"ansatz": [f"a long name for ansatz {number}.qasm" for number in range(5)]},
    ],
)
def test_no_tick_labels_overprint(grid):
    figure = risk_figure(summary(**grid))
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) > 1
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_any_measure_is_drawn_and_all_that_varies_is_named():
    rows = summary(ansatz=["a.qasm", "b.qasm"], entropy=[0, 0.5, 1], target=["qft.qasm"])
    for row in rows:
        row["success_share"] = row["risk"] / 2
    (ax,) = risk_figure(rows, y="success_share").axes
    assert legend(ax) == ["ansatz a.qasm", "ansatz b.qasm"]
    assert "target qft.qasm" in ax.get_title()
    assert "entanglement" in ax.get_xlabel()
    assert list(ax.lines[1].get_ydata()) == [row["success_share"] for row in rows[3:]]


def test_panels_keep_several_series_and_do_not_magnify_the_tolerance():
    rows = summary(target=["haar", "mine"], samples=[1, 2, 3, 4, 6, 8], rank=[1, 2, 4])
    for row in rows:
        if row["target"] == "mine":
            row |= {"risk": 1e-6, "risk_low": 5e-7, "risk_high": 2e-6, "expected_risk": 0.0}
    panels = risk_figure(rows, x="rank").axes
    assert [(len(ax.containers), ax.get_yscale()) for ax in panels] == [(6, "linear")] * 2


def test_series_can_be_named_and_a_new_figures_legend_covers_nothing():
    ax = plots.plot_risk(summary(rank=[1, 2], samples=[1, 2, 4]), label=lambda r: f"r={r['rank']}")
    assert legend(ax)[:2] == ["r=1", "r=2"]
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert ax.bbox.x1 <= box.x0 < box.x1 <= ax.figure.bbox.x1
    with pytest.raises(InputError, match="load_study"):
        plots.plot_risk("results")
