"""Screens: fast enclosures of a function's exact value, which decide nearly all inputs without mpmath."""
