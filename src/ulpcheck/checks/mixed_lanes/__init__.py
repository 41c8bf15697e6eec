"""Finds results that depend on the other lanes of a vector."""
