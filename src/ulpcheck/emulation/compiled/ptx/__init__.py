"""Translates the PTX that NVRTC makes of CUDA."""
