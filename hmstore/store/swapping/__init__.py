"""Reading a session in which a review says that people are swapped."""
