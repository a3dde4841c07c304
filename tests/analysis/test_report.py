import json
import subprocess
import sys

import numpy as np
import pytest

from qnfl_qiskit import InputError, TrainingSet, analyze, random_target, random_training_set
from tests.data.states import gaussian, normalised, state_on

TARGET = random_target(2, seed=1)


def report_on(inputs):
    return analyze(TrainingSet.from_target(TARGET, normalised(np.array(inputs))))


@pytest.mark.parametrize(
    ("design", "kind", "bound", "expected", "is_opr", "is_independent"),
    [
        ((3, 1, "random"), "general", 0.30, 0.30, True, True),
        ((2, 2, "varying-rank"), "general", 0, 0, True, True),
        ((2, 2, "orthogonal"), "orthogonal", 0.35, 0.40, False, True),
        ((2, 2, "dependent"), "dependent", 0.55, 0.55, True, False),
        ((9, 1, "random"), "general", 0, 0, True, False),
    ],
)
def test_each_structure_gets_its_bound(design, kind, bound, expected, is_opr, is_independent):
    report = analyze(random_training_set(TARGET, *design, seed=1))
    assert (report.bound, report.expected_risk) == pytest.approx((bound, expected))
    assert (report.bound_kind, report.is_opr) == (kind, is_opr)
    assert report.is_independent == is_independent


def test_uneven_clusters_leave_more_risk_than_any_bound_says():
    report = report_on([[1, 0, 0, 0], [1, 1j, 0, 0], [0, 0, 1, 0]])
    assert (report.bound, report.expected_risk) == pytest.approx((0.30, 0.50))
    assert (report.cluster_dimensions, report.is_opr) == ([2, 1], False)


def test_states_orthogonal_only_through_the_reference_lose_nothing():
    systems = gaussian(np.random.default_rng(1), 3, 4)
    report = report_on([np.kron(np.eye(4)[j], systems[j]) for j in range(3)])
    assert not report.is_opr
    assert (report.bound, report.expected_risk) == pytest.approx((0.30, 0.30))
    assert "only because of their reference" in report.advice[-1]


def test_following_the_advice_gives_the_promised_risk():
    rng = np.random.default_rng(1)
    data = random_training_set(random_target(3, 1), 2, 2, "orthogonal", seed=1)
    on_clusters, on_span = analyze(data).advice

    def risk_with(*supports):
        inputs = [*data.inputs, *(state_on(support, 2, rng) for support in supports)]
        return analyze(TrainingSet.from_target(data.target, inputs)).expected_risk

    bridged = risk_with(data.geometry.basis @ gaussian(rng, 4, 1))
    assert "2 orthogonal clusters" in on_clusters
    assert f"from {risk_with():.4f} to {bridged:.4f}." in on_clusters
    assert "2 more random samples of rank 2" in on_span
    assert on_span.endswith("to 0.")
    assert risk_with(*gaussian(rng, 2, 8, 2)) == 0 < risk_with(gaussian(rng, 8, 2))


def test_weak_links_and_ill_conditioning_are_told_apart():
    (weak,) = report_on(np.eye(4) + 1e-3 * np.eye(4, k=1)).warnings
    (uneven,) = analyze(random_training_set(TARGET, 1, 2, amplitudes=[1, 1e-3])).warnings
    assert "weak overlap (0.001)" in weak
    assert "condition number 1.0e+06" in uneven
    assert analyze(random_training_set(TARGET, 8, 2, seed=1)).warnings == []


def test_pairs_that_fit_no_unitary_are_pointed_out():
    exact = random_training_set(TARGET, 4, 2, seed=1)
    swapped = analyze(TrainingSet(exact.inputs, exact.outputs[::-1], 2))
    assert swapped.advice[0].startswith("No unitary fits")
    assert analyze(exact).misfit < 1e-14 < 0.01 < swapped.misfit


def test_the_report_shows_as_text_html_and_json():
    report = analyze(random_training_set(TARGET, 2, 2, "orthogonal", seed=1))
    for shown in (repr(report), report._repr_html_()):
        assert all(part in shown for part in ("0.3500", "0.4000", "4 of 4", "orthogonal clusters"))
    content = json.loads(json.dumps(report.as_dict(), allow_nan=False))
    assert (content["schmidt_ranks"], content["is_opr"]) == ([2, 2], False)


def test_only_a_training_set_is_analysed():
    with pytest.raises(InputError, match="must be a TrainingSet"):
        analyze(np.eye(4))


def test_analysing_matrices_loads_no_heavy_library():
    code = (
        "import sys, qnfl_qiskit as q, qnfl_qiskit.data.io.files;"
        "repr(q.analyze(q.random_training_set(q.random_target(2), 2)));"
        "print({'scipy', 'qiskit', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
