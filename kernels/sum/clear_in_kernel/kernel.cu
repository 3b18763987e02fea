// FAULTY ON PURPOSE: clears the total while others add to it. Cure: clear it from the host, as
// atomic does. Nothing inside one launch can make every block wait for the clearing.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *total)
{
    const size_t i = thread_id();
    *total = ZERO;
    __syncthreads();
    if (i < n) atomicAdd(total, TERM(i));
}
