"""Enclosures composed in lanes from those of the primitives, for whatever has no table."""
