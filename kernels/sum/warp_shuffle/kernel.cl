// Rung 4: sub-group operations, OpenCL's warp shuffles, in place of the local-memory tree.
#include "types.clh"

#pragma OPENCL EXTENSION cl_khr_subgroups : enable

#define PER_ITEM 16

__kernel void reduce(__global const value_t *x, ulong n, __global acc_t *group_totals,
                     __local acc_t *cells)
{
    const ulong first = (ulong)get_group_id(0) * get_local_size(0) * PER_ITEM + get_local_id(0);
    acc_t mine = 0;
    for (uint k = 0; k < PER_ITEM; k++) {
        const ulong i = first + k * get_local_size(0);
        mine += i < n ? load(x, i) : 0;
    }
    mine = sub_group_reduce_add(mine);
    if (get_sub_group_local_id() == 0) cells[get_sub_group_id()] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        acc_t sum = 0;
        for (uint s = 0; s < get_num_sub_groups(); s++) sum += cells[s];
        group_totals[get_group_id(0)] = sum;
    }
}
