"""The screens that work in double-double: for float64, and for functions of two arguments."""
