"""Synchrony between the two people of a session."""
