// One launch, in which the last block to finish adds the partials. See last_block.cuh.
#include "last_block.cuh"

__global__ void reduce(INPUTS, size_t n, acc_t *partials, unsigned *ticket, acc_t *total)
{
    acc_t mine = ZERO;
    for (size_t i = thread_id(); i < n; i += thread_count()) mine += TERM(i);
    finish_in_last_block(block_sum(mine), partials, ticket, total);
}
