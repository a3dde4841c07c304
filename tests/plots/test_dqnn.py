import numpy as np
import pytest

from qnfl_qiskit import InputError, dqnn, plots
from qnfl_qiskit.dqnn.examples import target_example
from qnfl_qiskit.plots.figure import new_figure

TRAINING, VALIDATION = dqnn.unitary_example(qubits=1, seed=1)


def lines(plot, fit, **options):
    return [line.get_ydata() for line in plot(fit, new_figure().axes[0], **options).lines]


def test_costs_are_drawn_beside_their_baselines():
    fit = dqnn.train(*TRAINING, validation=VALIDATION, seed=1)
    expected = [fit.history, fit.baseline, fit.validation_history, fit.validation_baseline]
    for drawn, costs in zip(lines(plots.plot_cost, fit, log=False), expected, strict=True):
        assert drawn == pytest.approx(costs if np.ndim(costs) else [costs] * 2)
    assert lines(plots.plot_cost, fit)[0] == pytest.approx(1 - np.array(fit.history))


def test_doing_nothing_is_drawn_for_both_sets_where_it_beats_the_constant():
    training, validation = target_example(np.diag([1, np.exp(0.4j)]), seed=1)
    fit = dqnn.train(*training, validation=validation, seed=1)
    drawn = lines(plots.plot_cost, fit, log=False)
    assert [drawn[2][0], drawn[5][0]] == [fit.identity_baseline, fit.validation_identity_baseline]


def test_uncertainty_is_drawn_if_it_was_recorded():
    fit = dqnn.train(*TRAINING, seed=1, uncertainty=True)
    derivatives = [row["largest_derivative"] for row in fit.uncertainty]
    assert lines(plots.plot_uncertainty, fit)[-1] == pytest.approx(derivatives)
    with pytest.raises(InputError, match="uncertainty=True"):
        plots.plot_uncertainty(dqnn.train(*TRAINING, seed=1))
