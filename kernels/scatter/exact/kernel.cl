// The exact scatter-add, each bin rounded once: the same bits in any order, on any device.
//
// Each value becomes an integer (exact_terms.h), and each bin is a long total in global memory
// (exact_totals.h), laid out [cell][bin]: real data reaches few digits, and only those take up
// the cache. One of two kernels fills the totals, and exact_round rounds them.
//
// exact_scatter_global sends a value straight to its bin, in one 64-bit atomic (two for float64).
//
// exact_scatter_shared is for few bins, where atomics on one address would queue. Each group keeps
// totals of its own in local memory: on a GPU up to 32 copies of them, so that lanes keep off each
// other's banks. If not even one copy fits, the bins are cut into slices and a group keeps one
// slice. The input is then read once for each slice.
//
// Headroom: 2^40 values in a bin, whatever they are. With exact_scatter_global, see exact_scatter.h:
// the host sets the digits `spacing` bits apart, to suit n. Otherwise there are DIGITS, 32 apart.
//
// The host clears `totals`, which is (1 + digits) * bins cells, and `bad_index`. An index outside
// [0, bins) adds nothing and sets `bad_index`.
//
// Where the bins are too many for a long total each, the values are grouped by bin instead, and go
// through exact_teams.h as rows of one.
#ifdef BLOCK
#include "exact_teams.h"
#else
#include "exact_scatter.h"
#include "types.clh"

#define DEPTH (RL_CPU ? 1 : 4)  // loads in flight from each input

// The number of groups is a multiple of `slices`, and `copies` a power of two. `columns` is
// ROWS * ceil(bins / slices) * copies words, laid out [row][bin][copy].
__kernel void exact_scatter_shared(__global const raw_t *x, __global const index_t *index, ulong n,
                                   ulong bins, uint slices, uint copies, __global u64 *totals,
                                   __global u32 *bad_index, __local u32 *columns)
{
    const uint me = get_local_id(0), group = get_group_id(0);
    const uint slice_bins = ((uint)bins + slices - 1) / slices, first_bin = group % slices * slice_bins;
    const uint stride = slice_bins * copies;
    for (uint word = me; word < ROWS * stride; word += get_local_size(0)) columns[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    // The items that keep this slice share out the whole input.
    const ulong item = (ulong)(group / slices) * get_local_size(0) + me, items = item_count() / slices;
#if RL_CPU
    const ulong share = (n + items - 1) / items, first = item * share, end = min(first + share, n), step = 1;
#else
    const ulong first = item, end = n, step = items;
#endif
    __local u32 *my_copy = columns + (me & (copies - 1));
    bool bad = false;
    for (ulong i = first; i < end; i += DEPTH * step) {
        index_t some_bins[DEPTH];
        raw_t some_values[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const bool inside = i + d * step < end;  // past the end, add zero to bin 0
            some_bins[d] = inside ? index[i + d * step] : 0;
            some_values[d] = inside ? x[i + d * step] : 0;
        }
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const uint in_slice = (uint)some_bins[d] - first_bin;
            if ((ulong)some_bins[d] >= bins) bad = true;
            else if (in_slice < slice_bins) block_add_value(my_copy + in_slice * copies, stride, some_values[d]);
        }
    }
    if (bad) atomic_or(bad_index, 1u);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint k = me; k < CELLS * slice_bins; k += get_local_size(0)) {
        const uint cell = k / slice_bins, bin = k % slice_bins;
        if (first_bin + bin < bins)
            hand_over(columns + bin * copies, stride, copies, me, cell, totals + first_bin + bin, bins);
    }
}
#endif
