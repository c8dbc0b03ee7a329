"""Deleting for good: a session from every version, or the versions that no tag names."""
