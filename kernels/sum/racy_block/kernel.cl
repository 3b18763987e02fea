// FAULTY ON PURPOSE: a data race between work-groups. Cure: an atomic, as in block_atomic.
// A barrier orders the items of one group, and says nothing about any other group.
#include "block_sum.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *total, __local acc_t *cells)
{
    const ulong i = item_id();
    const acc_t sum = block_sum(i < n ? TERM(i) : 0, cells);
    if (get_local_id(0) == 0) *total += sum;
}
