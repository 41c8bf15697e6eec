"""Runs and scores a set of inputs that is fixed in advance."""
