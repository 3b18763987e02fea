// Compensated summation in two launches. The arithmetic is in compensated.h.
// In a dot product, one explicit FMA recovers each product's rounding error too.
#include "types.clh"

#include "compensated.h"

// Item 0 gets the total. The group's size must be a power of two.
Pair block_sum(Pair mine, __local Pair *cells)
{
    const uint me = get_local_id(0);
    cells[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
        if (me < distance) cells[me] = pair_add(cells[me], cells[me + distance]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return cells[me];
}

__kernel void reduce(INPUTS, ulong n, __global Pair *partials, __local Pair *cells)
{
    Pair mine = {0, 0};
    FOR_MY_SHARE(i, n) {
        Pair term = {TERM(i), 0};
#if RL_OP == RL_DOT
        term.error = fma(load(x, i), load(y, i), -term.sum);
#endif
        mine = pair_add(mine, term);
    }
    mine = block_sum(mine, cells);
    if (get_local_id(0) == 0) partials[get_group_id(0)] = mine;
}

__kernel void finish(__global const Pair *partials, ulong count, __global acc_t *total,
                     __local Pair *cells)
{
    Pair mine = {0, 0};
    for (ulong i = get_local_id(0); i < count; i += get_local_size(0)) mine = pair_add(mine, partials[i]);
    mine = block_sum(mine, cells);
    if (get_local_id(0) == 0) *total = pair_value(mine);
}
