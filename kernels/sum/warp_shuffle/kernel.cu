// Rung 4: warp shuffles in place of the shared-memory tree. See block_sum.cuh.
#include "block_sum.cuh"

constexpr unsigned PER_THREAD = 16;

__global__ void reduce(const value_t *x, size_t n, acc_t *block_totals)
{
    const size_t first = size_t(blockIdx.x) * blockDim.x * PER_THREAD + threadIdx.x;
    acc_t mine = ZERO;
#pragma unroll
    for (unsigned k = 0; k < PER_THREAD; k++) {
        const size_t i = first + k * blockDim.x;
        mine += i < n ? acc_t(x[i]) : ZERO;
    }
    const acc_t sum = block_sum(mine);
    if (threadIdx.x == 0) block_totals[blockIdx.x] = sum;
}
