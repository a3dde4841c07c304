"""Training by a maximum-likelihood fit to the counts."""
