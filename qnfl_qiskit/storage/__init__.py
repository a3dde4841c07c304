"""Folders of saved work: which work one holds, its manifest, and its lock."""
