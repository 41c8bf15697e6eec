"""Loads and runs a user's Python: a target, a reference or a file of routines."""
