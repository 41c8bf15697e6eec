"""Anything that maps a batch of input bits to output bits."""
