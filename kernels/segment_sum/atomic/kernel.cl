// One global atomic per value, into bins that the host clears first; for floats, a retry loop.
// Neighbouring items take one stretch of a row, so they share an index and write to neighbouring
// cells. The rows of a bin arrive in any order.
#include "atomics.clh"

__kernel void add_each(__global const value_t *x, __global const index_t *index, ulong n,
                       ulong width, __global acc_t *totals)
{
    const ulong i = item_id();
    if (i < n) add_global(&totals[index[i / width] * width + i % width], load(x, i));
}
