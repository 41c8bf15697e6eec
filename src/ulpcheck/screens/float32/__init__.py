"""Screens for one argument of at most 32 bits: tables and formulas in float64."""
