// One global atomic per element, into a total that the host clears first. It needs no thought for
// the shape, but the terms arrive in any order. A float32 atomicAdd flushes subnormals.
#include "types.cuh"

__global__ void add_each(const value_t *x, size_t n, size_t length, size_t inner, acc_t *totals)
{
    const size_t i = thread_id();
    if (i < n) atomicAdd(&totals[i / (length * inner) * inner + i % inner], acc_t(x[i]));
}
