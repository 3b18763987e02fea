// Compensated summation in two launches. The arithmetic is in compensated.h.
// In a dot product, one explicit FMA recovers each product's rounding error too.
#include "types.cuh"

#include "compensated.h"

#if RL_ACC <= RL_BFLOAT16
#define fma __hfma
#endif

// Thread 0 gets the total. The block's size must be a power of two.
__device__ Pair block_sum(Pair mine)
{
    extern __shared__ Pair cells[];
    cells[threadIdx.x] = mine;
    for (unsigned distance = blockDim.x / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (threadIdx.x < distance)
            cells[threadIdx.x] = pair_add(cells[threadIdx.x], cells[threadIdx.x + distance]);
    }
    return cells[threadIdx.x];
}

__global__ void reduce(INPUTS, size_t n, Pair *partials)
{
    Pair mine = {ZERO, ZERO};
    for (size_t i = thread_id(); i < n; i += thread_count()) {
        Pair term = {TERM(i), ZERO};
#if RL_OP == RL_DOT
        term.error = fma(x[i], y[i], -term.sum);
#endif
        mine = pair_add(mine, term);
    }
    mine = block_sum(mine);
    if (threadIdx.x == 0) partials[blockIdx.x] = mine;
}

__global__ void finish(const Pair *partials, size_t count, acc_t *total)
{
    Pair mine = {ZERO, ZERO};
    for (size_t i = threadIdx.x; i < count; i += blockDim.x) mine = pair_add(mine, partials[i]);
    mine = block_sum(mine);
    if (threadIdx.x == 0) *total = pair_value(mine);
}
