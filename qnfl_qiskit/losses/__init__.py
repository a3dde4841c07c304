"""The objectives: the fidelity loss as each kind of backend obtains it."""
