"""Runs a definition on symbols, with recorders in place of the functions that it calls."""
