"""Scores runs of consecutive float32 inputs a tile at a time. A tile with any doubt is left whole to the tiers."""
