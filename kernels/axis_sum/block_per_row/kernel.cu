// A block for each row: its threads stride along the row, and a tree joins them. The order depends
// on the block's size, but not on the other rows, so with one size of block it is batch invariant.
#include "block_sum.cuh"

__global__ void add_rows(const value_t *x, size_t length, acc_t *totals)
{
    const value_t *row = x + blockIdx.x * length;
    acc_t mine = ZERO;
    for (size_t i = threadIdx.x; i < length; i += blockDim.x) mine += acc_t(row[i]);
    mine = block_sum(mine);
    if (threadIdx.x == 0) totals[blockIdx.x] = mine;
}
