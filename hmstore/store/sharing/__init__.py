"""Exporting and merging."""
