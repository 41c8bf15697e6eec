"""The exact verdict on one result, from mpmath and fractions. Every fast path is tested against it."""
