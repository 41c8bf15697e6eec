"""Compiles lane programs and CUDA source for an NVIDIA GPU, and runs them there."""
