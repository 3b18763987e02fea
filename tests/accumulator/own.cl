// A user's file: four dtypes side by side, among names that the header's sources also use.
#define ROWS 3
#define CELLS 5
#define BLOCK 1
#define RL_CPU 1
typedef char u64;

#include "reducelab.h"

#if ROWS != 3 || defined(DIGITS) || defined(UNIT) || defined(THREAD) || defined(RL_OP)
#error the header leaks a macro
#endif

#define ITEM (get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_group_id(0)))

#define KERNELS(T, NAME, name)                                                                              \
    __kernel void scatter_##name(__global const T *x, __global const int *index, ulong n, ulong bins,       \
                                 __global reducelab_totals_##NAME *totals)                                  \
    {                                                                                                       \
        if (ITEM < n && index[ITEM] >= 0) reducelab_atomic_add_at_##NAME(totals, bins, index[ITEM], x[ITEM]); \
    }                                                                                                       \
    __kernel void round_##name(__global const reducelab_totals_##NAME *totals, ulong bins, __global T *out) \
    {                                                                                                       \
        if (ITEM < bins) out[ITEM] = reducelab_rounded_at_##NAME(totals, bins, ITEM);                       \
    }                                                                                                       \
    __kernel void blocks_##name(__global const T *x, __global T *sums, __global reducelab_total_##NAME *pair, \
                                __global reducelab_totals_##NAME *rows)                                     \
    {                                                                                                       \
        __local reducelab_block_##NAME block;                                                               \
        reducelab_block_sum_##NAME(&block, x[0]);                                                           \
        sums[ITEM] = reducelab_block_sum_##NAME(&block, x[ITEM]);                                           \
        reducelab_atomic_add_##NAME(pair, x[ITEM]);                                                         \
        reducelab_block_add_to_##NAME(&block, pair + 1);                                                    \
        reducelab_block_add_to_at_##NAME(&block, rows, get_num_groups(0), get_group_id(0));                 \
    }                                                                                                       \
    __kernel void round_pair_##name(__global const reducelab_total_##NAME *pair, __global T *out)           \
    {                                                                                                       \
        out[ITEM] = reducelab_rounded_##NAME(pair + ITEM);                                                  \
    }

KERNELS(ushort, half, float16)
KERNELS(ushort, bfloat16, bfloat16)
KERNELS(float, float, float32)
KERNELS(double, double, float64)
