"""Functions that run on an OpenCL device."""
