/* The least that a sweep can cost: threads that call an 8-lane routine on every float32, and do nothing else.
   Build with -mavx2 -DROUTINE=Sleef_expf8_u10avx2. Usage: bare THREADS. */
#include <immintrin.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { CHUNK = 1 << 22, MAX_THREADS = 1024 };
static atomic_ullong next_chunk;
__m256 ROUTINE(__m256);

static void *sweep(void *unused) {
  volatile __m256 kept;
  for (uint64_t first; (first = atomic_fetch_add(&next_chunk, CHUNK)) < 1ull << 32;) {
    __m256i bits = _mm256_add_epi32(_mm256_set1_epi32(first), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    for (int done = 0; done < CHUNK; done += 8, bits = _mm256_add_epi32(bits, _mm256_set1_epi32(8)))
      kept = ROUTINE(_mm256_castsi256_ps(bits));
  }
  return unused;
}

int main(int argc, char **argv) {
  static pthread_t threads[MAX_THREADS];
  int count = argc == 2 ? atoi(argv[1]) : 0;
  if (count < 1 || count > MAX_THREADS) return 2;
  for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, sweep, NULL);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return 0;
}
