/* e^x in float32, with a fault for docs/tutorial.md to find. It is meant for |x| <= 80. */
#include <math.h>

float my_expf(float x) {
    float n = rintf(x * 1.442695f);
    float r = x - n * 0.693145751953125f;
    float p = 0.0013814614f;
    p = p * r + 0.00836871f;
    p = p * r + 0.04166839f;
    p = p * r + 0.16666521f;
    p = p * r + 0.49999994f;
    return ldexpf(1.0f + (r + p * r * r), (int)n);
}
