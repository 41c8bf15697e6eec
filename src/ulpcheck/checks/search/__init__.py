"""Searches for the worst case, where the inputs are too many to exhaust."""
