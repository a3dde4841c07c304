"""The exact simulator: a Qiskit circuit applied to columns, and its reverse pass."""
