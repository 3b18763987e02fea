// A work-group for each row: its items stride along the row, and a tree joins them. The order
// depends on the group's size, but not on the other rows, so with one size it is batch invariant.
#include "block_sum.clh"

__kernel void add_rows(__global const value_t *x, ulong length, __global acc_t *totals,
                       __local acc_t *cells)
{
    const ulong row = get_group_id(0);
    acc_t mine = 0;
    for (ulong i = get_local_id(0); i < length; i += get_local_size(0))
        mine += load(x, row * length + i);
    mine = block_sum(mine, cells);
    if (get_local_id(0) == 0) totals[row] = mine;
}
