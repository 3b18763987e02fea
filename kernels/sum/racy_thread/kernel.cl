// FAULTY ON PURPOSE: a data race. Cure: an atomic, as in atomic, or a tree, as in two_pass.
// `+=` is a load, an add and a store, and other items' stores fall in between.
#include "types.clh"

__kernel void reduce(INPUTS, ulong n, __global acc_t *total)
{
    const ulong i = item_id();
    const acc_t mine = i < n ? TERM(i) : 0;
    barrier(CLK_GLOBAL_MEM_FENCE);  // lines the items up, and keeps none of them apart
    if (i < n) *total += mine;
}
