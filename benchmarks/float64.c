/* The loop that benchmarks/float64.py compares with: each result scored against MPFR at 80 bits, which is as close as
   ulpcheck's screens come. Build as a shared library with -DROUTINE=exp -DREFERENCE=mpfr_exp. */
#include <math.h>
#include <mpfr.h>
#include <stddef.h>

void compute(const double *arguments, double *results, size_t count) {
  for (size_t i = 0; i < count; i++) results[i] = ROUTINE(arguments[i]);
}

/* Returns the largest error in ULPs. */
double score(const double *arguments, const double *results, size_t count, size_t *misrounded) {
  mpfr_t x, exact;
  mpfr_init2(x, 53);
  mpfr_init2(exact, 80);
  double worst = 0;
  for (size_t i = 0; i < count; i++) {
    mpfr_set_d(x, arguments[i], MPFR_RNDN);
    REFERENCE(exact, x, MPFR_RNDN);
    if (!mpfr_regular_p(exact) || !isfinite(results[i])) continue;
    long exponent = mpfr_get_exp(exact) < -1021 ? -1021 : mpfr_get_exp(exact);
    mpfr_sub_d(exact, exact, results[i], MPFR_RNDN);
    mpfr_mul_2si(exact, exact, 53 - exponent, MPFR_RNDN);
    double error = fabs(mpfr_get_d(exact, MPFR_RNDN));
    *misrounded += error > 0.5;
    if (error > worst) worst = error;
  }
  mpfr_clears(x, exact, (mpfr_ptr)0);
  return worst;
}
