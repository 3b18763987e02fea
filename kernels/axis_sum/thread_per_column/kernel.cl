// A work-item for each column, top to bottom. On a GPU, neighbouring items load neighbouring
// elements, and need never talk. The order never depends on the other columns, so it is batch
// invariant; the price is that there are only as many items as columns.
#include "types.clh"

__kernel void add_columns(__global const value_t *x, ulong outer, ulong length, ulong inner,
                          __global acc_t *totals)
{
    const ulong cell = item_id();
    if (cell >= outer * inner) return;
    const ulong top = cell / inner * length * inner + cell % inner;
    acc_t total = 0;
    for (ulong i = 0; i < length; i++) total += load(x, top + i * inner);
    totals[cell] = total;
}
