"""Turns a function into fast screens, and judges single results exactly."""
