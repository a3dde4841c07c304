"""Overlaps of a shallow circuit between matrix product states, swept along the line."""
