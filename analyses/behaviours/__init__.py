"""Gestures, and how a partner answers them."""
