// A plain += that needs no atomic: no two work-items touch the same cell.
#include "types.clh"

__kernel void accumulate(__global const value_t *a, ulong n, __global acc_t *c)
{
    const ulong i = item_id();
    if (i < n) c[i] += load(a, i);
}
