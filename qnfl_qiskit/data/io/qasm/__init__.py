"""OpenQASM 2 and 3, read into Qiskit's standard gates.

A file's own gates are written out as they are read, since much of Qiskit goes by a gate's name.
"""
