"""A process that imports the checker and a slow library once, and then only forks. Each check's workers are its forks.

No target ever runs in it, so nothing that one check does can reach the next.
"""
