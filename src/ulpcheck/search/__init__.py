"""Decides where a worst-case search looks next, from what it has seen. It knows nothing of targets or scoring."""
