"""Statistics that the studies share. Each returns a tidy table."""
