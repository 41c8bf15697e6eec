"""Screens for a tile, a short run of consecutive float32 inputs, over which a function is cheap to follow."""
