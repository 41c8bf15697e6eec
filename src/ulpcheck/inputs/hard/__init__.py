"""Inputs that are built to be hard, from the mathematics alone."""
