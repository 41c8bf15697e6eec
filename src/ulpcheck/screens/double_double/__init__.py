"""Screens in double-double arithmetic, for float64 and for several arguments."""
