"""Whole jobs: a trial, an evaluation, a study, the experiments of a paper."""
