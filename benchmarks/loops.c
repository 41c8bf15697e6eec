/* What a careful user writes without ulpcheck: a threaded loop over every float32, scored against a wider reference.
   Build with -DROUTINE=tanf -DREFERENCE=tan, and with -DWITH_MPFR=mpfr_tan to take MPFR for the reference.
   Usage: loops THREADS STRIDE. Prints the largest error and the misrounded count. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef WITH_MPFR
#include <mpfr.h>
#endif

enum { CHUNK = 1 << 22, MAX_THREADS = 1024 };
static atomic_ullong next_chunk;
static uint64_t stride;
typedef struct { double worst; uint64_t misrounded; } Totals;

static double inverse_ulp(double y) {
  uint64_t bits;
  memcpy(&bits, &y, sizeof bits);
  int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
  exponent = exponent < -126 ? -126 : exponent > 127 ? 127 : exponent;
  bits = (uint64_t)(1023 + 23 - exponent) << 52;
  memcpy(&y, &bits, sizeof y);
  return y;
}

static void *sweep(void *result) {
  Totals totals = {0, 0};
#ifdef WITH_MPFR
  mpfr_t exact;
  mpfr_init2(exact, 53);
#endif
  for (uint64_t first; (first = atomic_fetch_add(&next_chunk, CHUNK)) < 1ull << 32;) {
    for (uint64_t pattern = first; pattern < first + CHUNK; pattern += stride) {
      uint32_t bits = pattern;
      float x;
      memcpy(&x, &bits, sizeof x);
#ifdef WITH_MPFR
      mpfr_set_flt(exact, x, MPFR_RNDN);
      WITH_MPFR(exact, exact, MPFR_RNDN);
      double y = mpfr_get_d(exact, MPFR_RNDN);
#else
      double y = REFERENCE(x);
#endif
      float r = ROUTINE(x);
      if (!isfinite((float)y)) continue;
      double error = fabs(r - y) * inverse_ulp(y);
      totals.misrounded += r != (float)y;
      if (error > totals.worst) totals.worst = error;
    }
  }
  *(Totals *)result = totals;
  return NULL;
}

int main(int argc, char **argv) {
  static pthread_t threads[MAX_THREADS];
  static Totals totals[MAX_THREADS];
  int count = argc == 3 ? atoi(argv[1]) : 0;
  if (count < 1 || count > MAX_THREADS || (stride = atoll(argv[2])) < 1) return 2;
  for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, sweep, &totals[i]);
  Totals all = {0, 0};
  for (int i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
    all.worst = fmax(all.worst, totals[i].worst);
    all.misrounded += totals[i].misrounded;
  }
  printf("%.7f %llu\n", all.worst, (unsigned long long)all.misrounded);
  return 0;
}
