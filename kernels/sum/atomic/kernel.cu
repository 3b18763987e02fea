// One atomic per element: the shortest correct sum, and among the slowest.
// The host clears the total first. A float32 atomicAdd on global memory flushes subnormals.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *total)
{
    const size_t i = thread_id();
    if (i < n) atomicAdd(total, TERM(i));
}
