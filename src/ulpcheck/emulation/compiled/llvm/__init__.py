"""Rewrites the LLVM IR that clang makes of C, C++ and OpenCL C."""
