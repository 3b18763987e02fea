// Rung 2: sequential addressing. The group's size must be a power of two.
// The working items are the lowest ones, so a warp is either all busy or all done.
#include "types.clh"

__kernel void reduce(__global const value_t *x, ulong n, __global acc_t *group_totals,
                     __local acc_t *cells)
{
    const uint me = get_local_id(0);
    const ulong i = item_id();
    cells[me] = i < n ? load(x, i) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
        if (me < distance) cells[me] += cells[me + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) group_totals[get_group_id(0)] = cells[0];
}
