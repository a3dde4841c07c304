import numpy as np
from matplotlib.figure import Figure

import qnfl_qiskit as qnfl
from qnfl_qiskit import plots


def test_the_phases_are_qiskits_overlaps_and_the_curve_is_the_history():
    target = qnfl.random_target(2, seed=1)
    data = qnfl.random_training_set(target, 2, rank=2, structure="orthogonal", seed=2)
    result = qnfl.train(data, seed=3)
    wanted = [
        output.inner(state.evolve(result.circuit, qargs=[0, 1]))
        for state, output in zip(data.inputs, data.outputs, strict=True)
    ]
    real, imaginary = plots.plot_phases(result, Figure().add_subplot()).lines[-1].get_data()
    assert np.allclose(real + 1j * imaginary, wanted)
    ax = plots.plot_loss(result, Figure().add_subplot())
    assert ax.get_yscale() == "log"
    assert np.allclose(ax.lines[0].get_ydata(), result.history)


def test_a_measured_loss_has_a_linear_axis_and_its_noise_floor():
    data = qnfl.random_training_set(qnfl.random_target(1, seed=1), 1, rank=2, seed=2)
    result = qnfl.train(data, backend="aer_shots", seed=3)
    ax = plots.plot_loss(result, Figure().add_subplot())
    assert ax.get_yscale() == "linear"
    assert list(ax.lines[-1].get_ydata()) == [result.noise_floor] * 2
