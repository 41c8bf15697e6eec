"""Limits on error, and the specifications that set them."""
