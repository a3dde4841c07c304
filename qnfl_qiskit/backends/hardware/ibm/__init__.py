"""IBM Quantum Platform."""
