// Rung 1: a tree in local memory, with interleaved addressing.
// At distance d, every 2d-th item adds its neighbour's cell. Those items are spread over all
// the warps, so every warp runs every step with most of its lanes idle.
#include "types.clh"

__kernel void reduce(__global const value_t *x, ulong n, __global acc_t *group_totals,
                     __local acc_t *cells)
{
    const uint me = get_local_id(0);
    const ulong i = item_id();
    cells[me] = i < n ? load(x, i) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = 1; distance < get_local_size(0); distance *= 2) {
        if (me % (2 * distance) == 0) cells[me] += cells[me + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) group_totals[get_group_id(0)] = cells[0];
}
