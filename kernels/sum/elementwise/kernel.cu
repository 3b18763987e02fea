// A plain += that needs no atomic: no two threads touch the same cell.
#include "types.cuh"

__global__ void accumulate(const value_t *a, size_t n, acc_t *c)
{
    const size_t i = thread_id();
    if (i < n) c[i] += acc_t(a[i]);
}
