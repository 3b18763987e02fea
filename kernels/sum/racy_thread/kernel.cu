// FAULTY ON PURPOSE: a data race. Cure: atomicAdd, as in atomic, or a tree, as in two_pass.
// `+=` is a load, an add and a store. All 32 lanes of a warp load the same old total together.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *total)
{
    const size_t i = thread_id();
    const acc_t mine = i < n ? TERM(i) : ZERO;
    __syncthreads();  // lines the threads up, which makes them collide all the more surely
    if (i < n) *total += mine;
}
