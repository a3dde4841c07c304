"""Training sets whose states may be mixed."""
