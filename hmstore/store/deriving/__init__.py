"""Storing an operator's results with the record of how they were made."""
