"""Routines that run under a device model."""
