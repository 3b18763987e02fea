// One atomic per element: the shortest correct sum, and among the slowest.
// The host clears the total first.
#include "atomics.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *total)
{
    const ulong i = item_id();
    if (i < n) add_global(total, TERM(i));
}
