// Two activations, as a kernel author writes them. activations.toml gates them on a machine with no GPU.
#include <cuda_fp16.h>

__device__ float fast_gelu(float x) {
  float t, inner = 0.7978845608f * (x + 0.044715f * x * x * x);
  asm("tanh.approx.f32 %0, %1;" : "=f"(t) : "f"(inner));
  return 0.5f * x * (1.0f + t);
}

__device__ float fast_sigmoid(float x) { return 1.0f / (1.0f + __expf(-x)); }

__device__ __half half_sigmoid(__half x) { return __float2half(fast_sigmoid(__half2float(x))); }
