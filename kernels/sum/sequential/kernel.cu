// Rung 2: sequential addressing. The block's size must be a power of two.
// The working threads are the lowest ones, so a warp is either all busy or all done.
#include "types.cuh"

__global__ void reduce(const value_t *x, size_t n, acc_t *block_totals)
{
    extern __shared__ acc_t cells[];
    const unsigned me = threadIdx.x;
    const size_t i = thread_id();
    cells[me] = i < n ? acc_t(x[i]) : ZERO;
    for (unsigned distance = blockDim.x / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (me < distance) cells[me] += cells[me + distance];
    }
    if (me == 0) block_totals[blockIdx.x] = cells[0];
}
