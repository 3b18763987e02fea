// A copy of the bins per work-group, in local memory. The host clears the global bins first.
#include "atomics.clh"

__kernel void scatter(__global const value_t *x, __global const index_t *index, ulong n, ulong bins,
                      __global acc_t *totals, __local acc_t *copy)
{
    for (uint bin = get_local_id(0); bin < bins; bin += get_local_size(0)) copy[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_MY_SHARE(i, n) add_local(&copy[index[i]], load(x, i));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < bins; bin += get_local_size(0))
        if (copy[bin] != 0) add_global(&totals[bin], copy[bin]);
}
