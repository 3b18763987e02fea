// Rung 3: several elements a thread. A thread's elements lie a block apart, so that each of a
// warp's loads covers one unbroken stretch of memory.
#include "types.cuh"

constexpr unsigned PER_THREAD = 16;

__global__ void reduce(const value_t *x, size_t n, acc_t *block_totals)
{
    extern __shared__ acc_t cells[];
    const unsigned me = threadIdx.x;
    const size_t first = size_t(blockIdx.x) * blockDim.x * PER_THREAD + me;
    acc_t mine = ZERO;
#pragma unroll
    for (unsigned k = 0; k < PER_THREAD; k++) {
        const size_t i = first + k * blockDim.x;
        mine += i < n ? acc_t(x[i]) : ZERO;
    }
    cells[me] = mine;
    for (unsigned distance = blockDim.x / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (me < distance) cells[me] += cells[me + distance];
    }
    if (me == 0) block_totals[blockIdx.x] = cells[0];
}
