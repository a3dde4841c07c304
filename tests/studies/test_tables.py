import numpy as np
import pytest
from scipy import stats

from qnfl_qiskit import theory
from qnfl_qiskit.studies import tables


def statistics(risks, expected=0.0, deviation=0.0):
    trials = np.zeros(len(risks), [(name, float) for name in tables._COLUMNS])
    trials["risk"], trials["expected_risk"], trials["risk_deviation"] = risks, expected, deviation
    return tables.point_statistics(trials, has_fixed_target=False)


def test_the_interval_is_students():
    risks = np.random.default_rng(1).uniform(0.3, 0.5, 7)
    row = statistics(risks)
    wanted = stats.ttest_1samp(risks, 0).confidence_interval(0.95)
    assert (row["risk_low"], row["risk_high"]) == pytest.approx(tuple(wanted))
    assert statistics([0.4])["risk_stderr"] is None


def test_distances_are_standard_even_with_three_trials_a_point():
    # One known dimension of four: the trace is a phase plus that of a Haar unitary on the rest.
    rest = np.trace(stats.unitary_group.rvs(3, size=3000, random_state=2), axis1=1, axis2=2)
    risks = (16 - np.abs(1 + rest) ** 2) / 20
    known = theory.expected_risk(4, [1]), theory.risk_deviation(4, [1])
    rows = [statistics(three, *known) for three in risks.reshape(-1, 3)]
    distances = np.array([row["distance"] for row in rows])
    assert abs(distances.mean()) < 0.1
    assert distances.std() == pytest.approx(1, abs=0.1)
    assert np.mean([row["matches"] for row in rows]) > 0.99


def test_a_risk_of_zero_matches_within_the_tolerance_and_one_outlier_cannot_hide():
    perfect = [7e-7, 7.1e-7] * 100
    assert (statistics(perfect)["distance"], statistics(perfect)["matches"]) == (0, True)
    spoiled = statistics([*perfect, 0.1])
    assert spoiled["distance"] == pytest.approx(1, abs=0.01)
    assert spoiled["matches"] is False
    assert statistics([0.1])["matches"] is False
