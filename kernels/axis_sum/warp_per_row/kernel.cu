// A warp for each row. Lane k adds elements k, k + 32, and so on, so each load is of one stretch
// of memory, and five shuffles join the lanes. The order depends only on the row's length, so it
// is batch invariant, whatever the block.
#include "block_sum.cuh"

__global__ void add_rows(const value_t *x, size_t rows, size_t length, acc_t *totals)
{
    const size_t row = thread_id() / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;  // a whole warp at once, so every shuffle has all its lanes
    acc_t mine = ZERO;
    for (size_t i = lane; i < length; i += 32) mine += acc_t(x[row * length + i]);
    mine = warp_sum(mine);
    if (lane == 0) totals[row] = mine;
}
