"""Lane programs: plain Python functions, traced once and compiled to SIMD code or CUDA."""
