// A tree per block, and one atomic per block. The host clears the total first.
// A float32 atomicAdd on global memory flushes subnormals.
#include "block_sum.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *total)
{
    acc_t mine = ZERO;
    for (size_t i = thread_id(); i < n; i += thread_count()) mine += TERM(i);
    const acc_t sum = block_sum(mine);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}
