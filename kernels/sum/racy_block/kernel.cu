// FAULTY ON PURPOSE: a data race between blocks. Cure: atomicAdd, as in block_atomic.
// __syncthreads() orders the threads of one block, and says nothing about any other block.
#include "block_sum.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *total)
{
    const size_t i = thread_id();
    const acc_t sum = block_sum(i < n ? TERM(i) : ZERO);
    if (threadIdx.x == 0) *total += sum;
}
