// A tree per work-group, and one atomic per group. The host clears the total first.
#include "atomics.clh"
#include "block_sum.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *total, __local acc_t *cells)
{
    acc_t mine = 0;
    FOR_MY_SHARE(i, n) mine += TERM(i);
    const acc_t sum = block_sum(mine, cells);
    if (get_local_id(0) == 0) add_global(total, sum);
}
