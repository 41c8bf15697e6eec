"""Compiles lane programs to SIMD code for this CPU, and runs them."""
