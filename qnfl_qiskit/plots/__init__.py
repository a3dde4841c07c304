"""Figures from results and tables. Each function draws on the axes given, and returns them."""
