// Ending a reduction in the launch that began it.
#ifndef RL_LAST_BLOCK_CUH
#define RL_LAST_BLOCK_CUH

#include "block_sum.cuh"

// Each block stores its total and takes a ticket. The block with the last ticket knows that all
// the others have stored theirs, and adds them. Which block that is varies; the order in which
// it adds does not. `ticket` must start at zero, and wraps back to zero for the next launch.
// Thread 0 holds `block_total`.
__device__ inline void finish_in_last_block(acc_t block_total, acc_t *partials, unsigned *ticket,
                                            acc_t *total)
{
    if (gridDim.x == 1) {
        if (threadIdx.x == 0) *total = block_total;
        return;
    }
    bool last = false;
    if (threadIdx.x == 0) {
        partials[blockIdx.x] = block_total;
        __threadfence();  // the partial must be visible before the ticket is
        last = atomicInc(ticket, gridDim.x - 1) == gridDim.x - 1;
        if (last) __threadfence();
    }
    if (!__syncthreads_or(last)) return;
    const acc_t sum = sum_partials(partials, gridDim.x);
    if (threadIdx.x == 0) *total = sum;
}

#endif
