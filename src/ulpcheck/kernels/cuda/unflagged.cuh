// IEEE arithmetic that no compiler flag can change, for code that shares a kernel with the user's. Flags such as
// --use_fast_math act on C++, and leave a PTX instruction that names its rounding as it is.
#ifdef __CUDA_ARCH__
#define ULPCHECK_PTX(plain, ...) asm(__VA_ARGS__)
#else
#define ULPCHECK_PTX(plain, ...) y = plain
#endif
#define ULPCHECK_FUNCTION static __device__ __forceinline__
#define ULPCHECK_UNARY(name, To, From, to, from, ptx, plain) \
  ULPCHECK_FUNCTION To name(From a) { To y; ULPCHECK_PTX(plain, ptx " %0, %1;" : "=" to(y) : from(a)); return y; }
#define ULPCHECK_BINARY(name, T, r, ptx, plain) \
  ULPCHECK_FUNCTION T name(T a, T b) { T y; ULPCHECK_PTX(plain, ptx " %0, %1, %2;" : "=" r(y) : r(a), r(b)); return y; }
#define ULPCHECK_COMPARE(name, T, r, ptx, plain) \
  ULPCHECK_FUNCTION bool name(T a, T b) { \
    unsigned y; \
    ULPCHECK_PTX(plain, "{ .reg .pred p; setp." ptx " p, %1, %2; selp.u32 %0, 1, 0, p; }" : "=r"(y) : r(a), r(b)); \
    return y; \
  }
#define ULPCHECK_ALL(T, r, t) \
  ULPCHECK_BINARY(ieee_add, T, r, "add.rn." t, a + b) \
  ULPCHECK_BINARY(ieee_sub, T, r, "sub.rn." t, a - b) \
  ULPCHECK_BINARY(ieee_mul, T, r, "mul.rn." t, a * b) \
  ULPCHECK_BINARY(ieee_div, T, r, "div.rn." t, a / b) \
  ULPCHECK_BINARY(ieee_min, T, r, "min." t, a < b ? a : b) \
  ULPCHECK_BINARY(ieee_max, T, r, "max." t, a > b ? a : b) \
  ULPCHECK_COMPARE(ieee_lt, T, r, "lt." t, a < b) \
  ULPCHECK_COMPARE(ieee_le, T, r, "le." t, a <= b) \
  ULPCHECK_COMPARE(ieee_eq, T, r, "eq." t, a == b) \
  ULPCHECK_COMPARE(ieee_ne, T, r, "neu." t, a != b) \
  ULPCHECK_UNARY(ieee_abs, T, T, r, r, "abs." t, fabs(a)) \
  ULPCHECK_UNARY(ieee_neg, T, T, r, r, "neg." t, -a) \
  ULPCHECK_UNARY(ieee_floor, T, T, r, r, "cvt.rmi." t "." t, floor(a)) \
  ULPCHECK_UNARY(ieee_trunc, T, T, r, r, "cvt.rzi." t "." t, trunc(a)) \
  ULPCHECK_FUNCTION T ieee_fma(T a, T b, T c) { \
    T y; \
    ULPCHECK_PTX(fma(a, b, c), "fma.rn." t " %0, %1, %2, %3;" : "=" r(y) : r(a), r(b), r(c)); \
    return y; \
  }
ULPCHECK_ALL(float, "f", "f32")
ULPCHECK_ALL(double, "d", "f64")
ULPCHECK_UNARY(ieee_convert, float, double, "f", "d", "cvt.rn.f32.f64", a)
ULPCHECK_UNARY(ieee_convert, double, float, "d", "f", "cvt.f64.f32", a)
