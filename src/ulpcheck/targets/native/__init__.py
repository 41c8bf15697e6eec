"""Compiled code for this CPU: a symbol in a shared library, or a function in a C or C++ file."""
