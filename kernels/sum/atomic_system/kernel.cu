// One system-scope atomic per element. Compile with -arch=sm_60 or newer.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *total)
{
    const size_t i = thread_id();
    if (i < n) atomicAdd_system(total, TERM(i));
}
