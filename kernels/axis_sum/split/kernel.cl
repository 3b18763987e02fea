// Each sum is split into `parts`, a work-item each, and a second launch joins them in order. Part
// p takes terms p, p + parts, and so on, so neighbouring items load neighbours along any axis.
//
// The host picks `parts` to fill the device: few outputs get many parts. So this repeats from run
// to run, but is NOT batch invariant. The cure is a split that depends on the length alone.
#include "types.clh"

__kernel void add_parts(__global const value_t *x, ulong outer, ulong length, ulong inner,
                        ulong parts, __global acc_t *partials)
{
    const ulong me = item_id(), step = parts * inner;  // partials is [outer, parts, inner]
    if (me >= outer * step) return;
    const ulong matrix = me / step * length * inner;
    acc_t total = 0;
    for (ulong i = me % step; i < length * inner; i += step) total += load(x, matrix + i);
    partials[me] = total;
}

__kernel void join_parts(__global const acc_t *partials, ulong outer, ulong parts, ulong inner,
                         __global acc_t *totals)
{
    const ulong cell = item_id();
    if (cell >= outer * inner) return;
    const ulong first = cell / inner * parts * inner + cell % inner;
    acc_t total = 0;
    for (ulong p = 0; p < parts; p++) total += partials[first + p * inner];
    totals[cell] = total;
}
