// A scatter-add that keeps contention low. The host clears the bins first.
//
// On a GPU each work-group keeps up to 32 copies of the bins, laid out [bin][copy], so that the
// lanes of a warp seldom meet in one retry loop. On a CPU a group is one item, which reads one
// unbroken stretch and owns its copy, so it needs no atomic until the end.
#include "atomics.clh"

#if RL_CPU
#define add_to_copy(cell, value) (*(cell) += (value))
#else
#define add_to_copy add_local
#endif

// `copies` is a power of two.
__kernel void scatter_shared(__global const value_t *x, __global const index_t *index, ulong n,
                             ulong bins, uint copies, __global acc_t *totals, __local acc_t *cells)
{
    const uint me = get_local_id(0), my_copy = me & (copies - 1);
    for (uint cell = me; cell < bins * copies; cell += get_local_size(0)) cells[cell] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_MY_SHARE(i, n) add_to_copy(&cells[(uint)index[i] * copies + my_copy], load(x, i));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = me; bin < bins; bin += get_local_size(0)) {
        acc_t sum = 0;
        // Each item starts at another copy, to keep off its neighbours' banks.
        for (uint k = 0; k < copies; k++) sum += cells[bin * copies + ((k + bin) & (copies - 1))];
        if (sum != 0) add_global(&totals[bin], sum);
    }
}

__kernel void scatter_global(__global const value_t *x, __global const index_t *index, ulong n,
                             __global acc_t *totals)
{
    FOR_MY_SHARE(i, n) add_global(&totals[index[i]], load(x, i));
}
