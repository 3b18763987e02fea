// Two launches: a partial per block, then one block over the partials.
// The grid is only as large as the GPU can run at once, and each thread strides over the input.
#include "block_sum.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *partials)
{
    acc_t mine = ZERO;
    for (size_t i = thread_id(); i < n; i += thread_count()) mine += TERM(i);
    const acc_t sum = block_sum(mine);
    if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

__global__ void finish(const acc_t *partials, size_t count, acc_t *total)
{
    const acc_t sum = sum_partials(partials, count);
    if (threadIdx.x == 0) *total = sum;
}
