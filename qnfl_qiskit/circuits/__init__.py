"""Qiskit circuits: the ansatz, state preparation, overlap tests and device compilation."""
