// FAULTY ON PURPOSE: clears the total while others add to it. Cure: clear it from the host, as
// atomic does. Nothing inside one launch can make every work-group wait for the clearing.
#include "atomics.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *total)
{
    const ulong i = item_id();
    *total = 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (i < n) add_global(total, TERM(i));
}
