"""Runs the tasks of a plan, scores them and merges their tallies."""
