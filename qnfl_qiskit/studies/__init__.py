"""Grids of trainings: their definition, workers, store and tables. `sweep` ties them together."""
