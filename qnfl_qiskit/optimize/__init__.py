"""Descent on a function of a vector, with stopping rules and history."""
