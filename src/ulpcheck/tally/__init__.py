"""What a run has found so far, in a form that merges in any order."""
