"""Runs compiled source under a device model.

Each operation on which devices differ becomes a call of a primitive. The code is optimised while those are opaque, and
only then do they get the model's meaning. Branches, loops and memory stay as the compiler wrote them.
"""
