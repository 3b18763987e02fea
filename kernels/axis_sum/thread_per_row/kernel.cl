// A work-item for each row, first element to last. That order never depends on the launch or on
// the other rows, so it is batch invariant. On a GPU, neighbouring items load a whole row apart;
// on a CPU, an unbroken stretch for each item is just right.
#include "types.clh"

__kernel void add_rows(__global const value_t *x, ulong rows, ulong length, __global acc_t *totals)
{
    const ulong row = item_id();
    if (row >= rows) return;
    acc_t total = 0;
    for (ulong i = 0; i < length; i++) total += load(x, row * length + i);
    totals[row] = total;
}
