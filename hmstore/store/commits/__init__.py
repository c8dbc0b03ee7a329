"""Changes to a store, each of which is one commit."""
