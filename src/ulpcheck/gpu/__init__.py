"""An NVIDIA GPU: compiling for it, its memory, and launching kernels on it."""
