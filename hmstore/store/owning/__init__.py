"""Whose each fact is, and the changes by which an owner replaces or withdraws its own."""
