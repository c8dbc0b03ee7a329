"""Simulated studies with planted effects."""
