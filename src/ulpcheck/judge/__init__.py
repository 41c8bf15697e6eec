"""The exact verdict on one result, from balls, mpmath and fractions. Every fast path is tested against it."""
