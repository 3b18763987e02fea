// FAULTY ON PURPOSE: no barrier between the tree's steps. Cure: a barrier in the loop, as in
// sequential. `volatile` makes each load really happen; it does not make it wait.
#include "types.clh"

__kernel void reduce(__global const value_t *x, ulong n, __global acc_t *group_totals,
                     volatile __local acc_t *cells)
{
    const uint me = get_local_id(0);
    const ulong i = item_id();
    cells[me] = i < n ? load(x, i) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = get_local_size(0) / 2; distance > 0; distance /= 2)
        if (me < distance) cells[me] += cells[me + distance];
    if (me == 0) group_totals[get_group_id(0)] = cells[0];
}
