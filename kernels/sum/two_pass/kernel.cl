// Two launches: a partial per work-group, then one group over the partials.
// The grid is only as large as a GPU can run at once, and each item takes a share of the input.
#include "block_sum.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *partials, __local acc_t *cells)
{
    acc_t mine = 0;
    FOR_MY_SHARE(i, n) mine += TERM(i);
    const acc_t sum = block_sum(mine, cells);
    if (get_local_id(0) == 0) partials[get_group_id(0)] = sum;
}

__kernel void finish(__global const acc_t *partials, ulong count, __global acc_t *total,
                     __local acc_t *cells)
{
    const acc_t sum = sum_partials(partials, count, cells);
    if (get_local_id(0) == 0) *total = sum;
}
