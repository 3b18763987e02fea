// Each thread adds its share into a private copy of `sum`, and OpenMP adds the copies.
#include "types.h"

void reduce(INPUTS, uint64_t n, acc_t *total)
{
    acc_t sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(THREADS)
    for (uint64_t i = 0; i < n; i++) sum += TERM(i);
    *total = sum;
}
