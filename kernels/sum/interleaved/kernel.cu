// Rung 1: a tree in shared memory, with interleaved addressing.
// At distance d, every 2d-th thread adds its neighbour's cell. Those threads are spread over all
// the warps, so every warp runs every step with most of its lanes idle.
#include "types.cuh"

__global__ void reduce(const value_t *x, size_t n, acc_t *block_totals)
{
    extern __shared__ acc_t cells[];
    const unsigned me = threadIdx.x;
    const size_t i = thread_id();
    cells[me] = i < n ? acc_t(x[i]) : ZERO;
    for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
        __syncthreads();
        if (me % (2 * distance) == 0) cells[me] += cells[me + distance];
    }
    if (me == 0) block_totals[blockIdx.x] = cells[0];
}
