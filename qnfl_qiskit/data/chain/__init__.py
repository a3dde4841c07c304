"""Training sets past 12 qubits, as matrix product states on a line."""
