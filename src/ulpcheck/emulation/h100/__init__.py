"""NVIDIA's approximate instructions, bit for bit as an H100 computes them."""
