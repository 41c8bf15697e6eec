"""Reads the inputs that a user lists."""
