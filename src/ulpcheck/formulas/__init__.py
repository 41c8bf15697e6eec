"""A function's definition as an expression: how it is traced, and its evaluation with proved bounds."""
