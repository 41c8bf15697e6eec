"""Lane programs: Python functions of one input (a lane), traced once and compiled to SIMD code or CUDA."""
