// The exact sum or dot product, rounded once: the same bits in any order, on any device.
//
// Each term becomes an integer (exact_terms.h), and is added to its work-group's long total in
// local memory (exact_totals.h). On a GPU the group keeps 32 copies of that total side by side,
// so that each lane of a warp has a bank to itself wherever its term falls: no input is slow. On
// a CPU a group is one item, which reads one unbroken stretch and needs no atomics.
// Groups add their totals to the device's, and a second launch rounds that (exact_rounding.h),
// because OpenCL 1.2 has no way for one group to wait for the others.
//
// Headroom: 2^40 terms, whatever their values.
//
// Launch exact_reduce in any shape, then exact_finish with one item. `scratch` is CELLS cells of
// zero, and is left zero. The inputs may start at any element.
#include "exact_rounding.h"
#include "types.clh"

#ifndef COPIES  // a power of two
#define COPIES (RL_CPU ? 1 : 16)
#endif
#define WIDTH (16 / RL_BYTES(RL_VALUE))
#define DEPTH (4 / FACTORS)  // loads in flight from each input

#if RL_OP == RL_DOT
#define RAW_INPUTS __global const raw_t *restrict x, __global const raw_t *restrict y
#define add_term(column, a, b) block_add_product(column, COPIES, a, b)
#else
#define RAW_INPUTS __global const raw_t *restrict x
#define add_term(column, a, b) block_add_value(column, COPIES, a)
#endif

typedef union {
    uint4 whole;
    raw_t at[WIDTH];
} Vector;

// A tile is DEPTH vectors for each item of a group. Returns how many elements whole tiles cover.
EXACT_FUNCTION ulong add_tiles(__local u32 *column, __global const uint4 *x, __global const uint4 *y, ulong n)
{
    const uint items = get_local_size(0);
    const ulong tiles = n / (items * DEPTH * WIDTH);
    for (ulong tile = get_group_id(0); tile < tiles; tile += get_num_groups(0)) {
        const ulong first = tile * DEPTH * items + get_local_id(0);
        Vector a[DEPTH], b[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            a[d].whole = x[first + d * items];
            if (RL_OP == RL_DOT) b[d].whole = y[first + d * items];
        }
#pragma unroll
        for (int k = 0; k < DEPTH * WIDTH; k++)
            add_term(column, a[k / WIDTH].at[k % WIDTH], b[k / WIDTH].at[k % WIDTH]);
    }
    return tiles * items * DEPTH * WIDTH;
}

__kernel void exact_reduce(RAW_INPUTS, ulong n, __global u64 *scratch)
{
    __local u32 columns[ROWS * COPIES];
    const uint me = get_local_id(0);
    for (uint word = me; word < ROWS * COPIES; word += get_local_size(0)) columns[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

#if RL_OP != RL_DOT
    __global const raw_t *y = x;
#endif
    __local u32 *column = columns + me % COPIES;
    ulong done = 0;
#if !RL_CPU
    if (((size_t)x | (size_t)y) % 16 == 0)
        done = add_tiles(column, (__global const uint4 *)x, (__global const uint4 *)y, n);
#endif
    FOR_MY_SHARE(i, n - done) add_term(column, x[done + i], y[done + i]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint cell = me; cell < CELLS; cell += get_local_size(0))
        hand_over(columns, COPIES, COPIES, me, cell, scratch, 1);
}

__kernel void exact_finish(__global u64 *scratch, __global raw_result_t *result)
{
    *result = round_total(scratch, 1);
    for (int cell = 0; cell < CELLS; cell++) scratch[cell] = 0;
}
