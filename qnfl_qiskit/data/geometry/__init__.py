"""What the inputs span: their supports, the links between them, and the known subspace."""
