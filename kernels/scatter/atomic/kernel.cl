// One global atomic per element; for floats, a retry loop. The host clears the bins first.
#include "atomics.clh"

__kernel void scatter(__global const value_t *x, __global const index_t *index, ulong n,
                      __global acc_t *totals)
{
    const ulong i = item_id();
    if (i < n) add_global(&totals[index[i]], load(x, i));
}
