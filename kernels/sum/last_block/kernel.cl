// One launch. Each work-group stores its total and takes a ticket; the group with the last ticket
// knows that the others have stored theirs, and adds them in index order.
// `ticket` must start at zero, and is left at zero for the next launch.
#include "atomics.clh"
#include "block_sum.clh"

__kernel void reduce(INPUTS, ulong n, volatile __global acc_t *partials, __global uint *ticket,
                     __global acc_t *total, __local acc_t *cells)
{
    __local uint my_ticket;
    const uint groups = get_num_groups(0);
    acc_t mine = 0;
    FOR_MY_SHARE(i, n) mine += TERM(i);
    const acc_t group_total = block_sum(mine, cells);
    if (get_local_id(0) == 0) {
        partials[get_group_id(0)] = group_total;
        device_fence();  // the partial must be visible before the ticket is
        my_ticket = atomic_inc(ticket);
        device_fence();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (my_ticket == groups - 1) {
        const acc_t sum = sum_partials(partials, groups, cells);
        if (get_local_id(0) == 0) {
            *total = sum;
            *ticket = 0;
        }
    }
}
