"""Figures from results and tables. Each function draws on the axes given, and returns them."""

from qnfl_qiskit.plots.dqnn import plot_cost, plot_uncertainty
from qnfl_qiskit.plots.front import plot_front
from qnfl_qiskit.plots.runs import plot_loss, plot_phases
from qnfl_qiskit.plots.studies import plot_risk

__all__ = ["plot_cost", "plot_front", "plot_loss", "plot_phases", "plot_risk", "plot_uncertainty"]
