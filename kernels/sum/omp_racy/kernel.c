// FAULTY ON PURPOSE: a data race. Cure: reduction(+ : sum), as in omp_reduction.
// Two threads read the same total, each adds to it, and the later store erases the earlier one.
#include "types.h"

void reduce(INPUTS, uint64_t n, acc_t *total)
{
    acc_t sum = 0;
#pragma omp parallel for num_threads(THREADS)
    for (uint64_t i = 0; i < n; i++) sum += TERM(i);
    *total = sum;
}
