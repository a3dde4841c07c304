"""From states and matrices to short circuits, and from those to a backend's own gates."""
