// Every thread adds to one shared total, atomically.
#include "types.h"

void reduce(INPUTS, uint64_t n, acc_t *total)
{
    acc_t sum = 0;
#pragma omp parallel for num_threads(THREADS)
    for (uint64_t i = 0; i < n; i++) {
#pragma omp atomic
        sum += TERM(i);
    }
    *total = sum;
}
