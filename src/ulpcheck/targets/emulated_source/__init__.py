"""C, C++, OpenCL and CUDA source, run on the CPU under a device model."""
