"""Results and suites, for a person at a terminal."""
