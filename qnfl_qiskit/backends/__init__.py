"""Backends by name, and the one path by which circuits are run."""
