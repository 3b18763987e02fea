// An atomic add made from compare-and-swap, for every type. The loop is in atomics.clh.
// The host clears the total first.
#include "atomics.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *total)
{
    const ulong i = item_id();
    if (i < n) retry_add_global(total, TERM(i));
}
