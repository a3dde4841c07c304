"""What data can teach, alone or to a given ansatz, and what held-out data say of a result."""
