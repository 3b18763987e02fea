// Reads two arrays on every core, and does as little as possible with them.
#include <stdint.h>

static uint64_t read_words(const uint64_t *words, uint64_t count)
{
    uint64_t mixed = 0;
#pragma omp parallel for simd reduction(^ : mixed) num_threads(THREADS) if (parallel : count > 1 << 15)
    for (uint64_t i = 0; i < count; i++) mixed ^= words[i];
    return mixed;
}

void read_all(const uint64_t *a, uint64_t a_bytes, const uint64_t *b, uint64_t b_bytes, char *sink)
{
    *sink = (read_words(a, a_bytes / 8) ^ read_words(b, b_bytes / 8)) == 1;
}
