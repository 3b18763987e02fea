// Fixed-point atomics, for one total or for a scatter's many. The scaling is in fixed_point.h.
#include "types.clh"

#include "fixed_point.h"

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

__kernel void find_top(__global const value_t *x, ulong n, __global int *top)
{
    int mine = 0;
    FOR_MY_SHARE(i, n) mine = max(mine, exponent_field(load(x, i)));
    atomic_max(top, mine);
}

#if RL_OP == RL_SCATTER
#define ARGUMENTS __global const value_t *x, __global const index_t *index
#define BIN(i) index[i]
#else
#define ARGUMENTS __global const value_t *x
#define BIN(i) 0
#endif

__kernel void accumulate(ARGUMENTS, ulong n, __global const int *top, __global ulong *totals)
{
    const ulong i = item_id();
    if (i < n) atom_add(&totals[BIN(i)], (ulong)to_fixed(load(x, i), scale_for(*top, n)));
}

__kernel void convert(__global const fixed_t *totals, ulong bins, ulong n, __global const int *top,
                      __global acc_t *out)
{
    const ulong bin = item_id();
    if (bin < bins) out[bin] = from_fixed(totals[bin], *top, n);
}
