"""Figures from results and tables. Each function draws on the axes given, and returns them."""

from qnfl_qiskit.plots.dqnn import plot_cost, plot_uncertainty

__all__ = ["plot_cost", "plot_uncertainty"]
