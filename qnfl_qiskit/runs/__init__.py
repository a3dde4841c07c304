"""What is done with a run of either network: start it, load it, evaluate it, transpile it."""
