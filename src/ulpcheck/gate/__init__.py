"""Suites of checks, held to their limits, their known failures and a baseline."""
