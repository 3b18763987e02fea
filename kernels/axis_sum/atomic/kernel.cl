// One global atomic per element, into a total that the host clears first; for floats, a retry
// loop. It needs no thought for the shape, but the terms arrive in any order.
#include "atomics.clh"

__kernel void add_each(__global const value_t *x, ulong n, ulong length, ulong inner,
                       __global acc_t *totals)
{
    const ulong i = item_id();
    if (i < n) add_global(&totals[i / (length * inner) * inner + i % inner], load(x, i));
}
