// FAULTY ON PURPOSE: no barrier between the tree's steps. Cure: __syncthreads() in the loop, as in
// sequential. `volatile` makes each load really happen; it does not make it wait.
#include "types.cuh"

__global__ void reduce(const value_t *x, size_t n, acc_t *block_totals)
{
    extern __shared__ volatile bits_t cells[];
    const auto cell = [](unsigned k) { return reinterpret<acc_t>(bits_t(cells[k])); };
    const unsigned me = threadIdx.x;
    const size_t i = thread_id();
    cells[me] = reinterpret<bits_t>(i < n ? acc_t(x[i]) : ZERO);
    __syncthreads();
    for (unsigned distance = blockDim.x / 2; distance > 0; distance /= 2)
        if (me < distance) cells[me] = reinterpret<bits_t>(cell(me) + cell(me + distance));
    if (me == 0) block_totals[blockIdx.x] = cell(0);
}
