// Fixed-point atomics, for one total or for a scatter's many. The scaling is in fixed_point.h.
#include "types.cuh"

#include "fixed_point.h"

__global__ void find_top(const value_t *x, size_t n, int *top)
{
    int mine = 0;
    for (size_t i = thread_id(); i < n; i += thread_count()) mine = max(mine, exponent_field(acc_t(x[i])));
    for (int distance = 16; distance > 0; distance /= 2)
        mine = max(mine, __shfl_down_sync(0xffffffff, mine, distance));
    if (threadIdx.x % 32 == 0) atomicMax(top, mine);
}

#if RL_OP == RL_SCATTER
#define ARGUMENTS const value_t *x, const index_t *index
#define BIN(i) index[i]
#else
#define ARGUMENTS const value_t *x
#define BIN(i) 0
#endif

__global__ void accumulate(ARGUMENTS, size_t n, const int *top, unsigned long long *totals)
{
    const size_t i = thread_id();
    if (i < n) atomicAdd(&totals[BIN(i)], to_fixed(acc_t(x[i]), scale_for(*top, n)));
}

__global__ void convert(const fixed_t *totals, size_t bins, size_t n, const int *top, acc_t *out)
{
    const size_t bin = thread_id();
    if (bin < bins) out[bin] = from_fixed(totals[bin], *top, n);
}
