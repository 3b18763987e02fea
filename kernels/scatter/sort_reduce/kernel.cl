// The second half of sort-then-reduce: `x` and `index` arrive sorted by index, and each work-group
// finds its bin's stretch by bisection and adds it.
#include "block_sum.clh"

ulong first_at_least(__global const index_t *index, ulong n, ulong bin)
{
    ulong low = 0, high = n;
    while (low < high) {
        const ulong middle = low + (high - low) / 2;
        if ((ulong)index[middle] < bin) low = middle + 1;
        else high = middle;
    }
    return low;
}

__kernel void reduce_bins(__global const value_t *x, __global const index_t *index, ulong n,
                          __global acc_t *totals, __local acc_t *cells)
{
    const ulong bin = get_group_id(0);
    const ulong begin = first_at_least(index, n, bin), end = first_at_least(index, n, bin + 1);
    acc_t mine = 0;
    for (ulong i = begin + get_local_id(0); i < end; i += get_local_size(0)) mine += load(x, i);
    const acc_t sum = block_sum(mine, cells);
    if (get_local_id(0) == 0) totals[bin] = sum;
}
