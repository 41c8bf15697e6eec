/* A first attempt at 2^x, with two faults. docs/tutorial.md finds and mends them. */

#include <stdint.h>
#include <string.h>

static float power_of_two(int n) {
    uint32_t bits = (uint32_t)(n + 127) << 23;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float my_exp2f(float x) {
    /* x = n + r, with n whole and |r| <= 1/2. */
    float shifted = x + 0x1.8p23f;
    float r = x - (shifted - 0x1.8p23f);
    int32_t n;
    memcpy(&n, &shifted, sizeof n);
    n = (n & 0x7fffff) - 0x400000;

    float p = 0.0013333558f;
    p = p * r + 0.009618129f;
    p = p * r + 0.05550411f;
    p = p * r + 0.2402265f;
    p = p * r + 0.6931472f;
    p = p * r + 1.0f;

    /* In two steps, so that subnormal results are reached. */
    return p * power_of_two(n / 2) * power_of_two(n - n / 2);
}
