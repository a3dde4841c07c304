"""Users' files: circuits, matrices and arrays."""
