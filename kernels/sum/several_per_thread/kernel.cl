// Rung 3: several elements an item. An item's elements lie a group apart, so that each of a
// warp's loads covers one unbroken stretch of memory. The tree is the previous rung's.
#include "block_sum.clh"

#define PER_ITEM 16

__kernel void reduce(__global const value_t *x, ulong n, __global acc_t *group_totals,
                     __local acc_t *cells)
{
    const ulong first = (ulong)get_group_id(0) * get_local_size(0) * PER_ITEM + get_local_id(0);
    acc_t mine = 0;
#pragma unroll
    for (uint k = 0; k < PER_ITEM; k++) {
        const ulong i = first + k * get_local_size(0);
        mine += i < n ? load(x, i) : 0;
    }
    const acc_t sum = block_sum(mine, cells);
    if (get_local_id(0) == 0) group_totals[get_group_id(0)] = sum;
}
