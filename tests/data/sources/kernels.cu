// Device functions as the authors of ML and graphics kernels write them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

__device__ __forceinline__ float fast_tanh(float x) {
  float y;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__device__ float fast_gelu(float x) {
  const float inner = 0.7978845608f * (x + 0.044715f * x * x * x);
  return x * (1.0f + fast_tanh(inner)) * 0.5f;
}

__device__ float mish(float x) { return x * tanhf(x > 20.0f ? x : log1pf(expf(x))); }

__device__ float srgb_encode(float linear) {
  const float c = __saturatef(linear);
  return c <= 0.0031308f ? 12.92f * c : 1.055f * powf(c, 1.0f / 2.4f) - 0.055f;
}

template <int N> __device__ float horner(const float (&coefficients)[N], float x) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < N; ++i) sum = sum * x + coefficients[i];
  return sum;
}

__device__ float aces_tonemap(float x) {
  const float above[] = {2.51f, 0.03f, 0.0f}, below[] = {2.43f, 0.59f, 0.14f};
  return fminf(fmaxf(horner(above, x) / horner(below, x), 0.0f), 1.0f);
}

__device__ __half silu_f16(__half x) { return __hdiv(x, __hadd(__float2half(1.0f), hexp(__hneg(x)))); }

__device__ __nv_bfloat16 gelu_bf16(__nv_bfloat16 value) {
  const float x = __bfloat162float(value);
  return __float2bfloat16(0.5f * x * (1.0f + erff(x * 0.70710678f)));
}

__device__ __half2 quick_gelu_f16x2(__half2 x) {
  const __half2 one = __float2half2_rn(1.0f);
  return x * h2rcp(one + h2exp(x * __float2half2_rn(-1.702f)));
}

__constant__ float nf4_levels[8] = {0.0f, 0.0795803f, 0.1609302f, 0.2461123f, 0.3379152f, 0.4407098f, 0.562617f, 1.0f};

__device__ __half snap_to_level(__half value) {
  const float x = __half2float(value);
  int best = 0;
#pragma unroll 1
  for (int i = 1; i < 8 && fabsf(x) > (nf4_levels[i - 1] + nf4_levels[i]) / 2; ++i) best = i;
  return __float2half(copysignf(nf4_levels[best], x));
}

__device__ __nv_bfloat16 fake_quantize_fp8(__nv_bfloat16 x) {
  const float scale = 448.0f / 6.5f;
  return __float2bfloat16(float(__nv_fp8_e4m3(__bfloat162float(x) * scale)) / scale);
}

__device__ float swiglu(float gate, float up) { return gate / (1.0f + __expf(-gate)) * up; }

__device__ float ggx_distribution(float n_dot_h, float roughness) {
  const float a2 = roughness * roughness, d = n_dot_h * n_dot_h * (a2 - 1.0f) + 1.0f;
  return a2 / (3.14159265f * d * d);
}

__device__ float adam_step(float weight, float mean, float variance) {
  return weight - 1e-3f * (mean / 0.1f) / (sqrtf(variance / 0.001f) + 1e-8f);
}

__device__ float rope_rotate(float even, float odd, float angle) {
  float sine, cosine;
  __sincosf(angle, &sine, &cosine);
  return (even * cosine - odd * sine) * rsqrtf(even * even + odd * odd + 1e-6f);
}

__device__ double log_add_exp(double a, double b) { return fmax(a, b) + log1p(exp(-fabs(a - b))); }
