// The exact sum or dot product, rounded once: the same bits in any order, on any device.
//
// Each term becomes an integer (exact_terms.h), and is added to its work-group's long total in
// local memory (exact_totals.h). On a GPU the group keeps 32 copies of that total side by side,
// so that each lane of a warp has a bank to itself wherever its term falls: no input is slow. On
// a CPU a group is one item, which reads one unbroken stretch and needs no atomics.
// A sum of floats up to 32 bits wide has too little time for two atomics a value. There each item
// first gathers values in 64-bit bins of its own, one for each digit.
// Groups add their totals to the device's, and a second launch rounds that (exact_rounding.h),
// because OpenCL 1.2 has no way for one group to wait for the others.
//
// Headroom: 2^40 terms, whatever their values. A bin holds 2^8, and is then emptied.
//
// Launch exact_reduce in any shape (but see BINNED_ITEMS), then exact_finish with one item.
// `scratch` is CELLS cells of zero, and is left zero. The inputs may start at any element.
//
// A mean, a view with gaps and a sum along an axis go through exact_teams.h instead. Its launches
// define BLOCK.
#ifdef BLOCK
#include "exact_teams.h"
#else
#include "exact_rounding.h"
#include "types.clh"

#ifndef COPIES  // a power of two
#define COPIES (RL_CPU ? 1 : 16)
#endif
#ifndef BINNED_ITEMS  // the most items in a group, to give them bins; or 0
#define BINNED_ITEMS 0
#endif
#define BINNED (BINNED_ITEMS && RL_OP == RL_SUM && RL_VALUE != RL_FLOAT64)
#define WIDTH (16 / RL_BYTES(RL_VALUE))
#define DEPTH (RL_VALUE == RL_FLOAT64 || RL_OP == RL_DOT ? 2 : 4)  // loads in flight from each input
#define BINS (LAST_POSITION / 32 + 1)
#define ROOM 256  // a value adds less than 2^55 to a bin

#if RL_OP == RL_DOT
#define RAW_INPUTS __global const raw_t *restrict x, __global const raw_t *restrict y
#else
#define RAW_INPUTS __global const raw_t *restrict x
#endif

typedef struct {
    __local u32 *column;  // this item's copy of the group's total
    __local i64 *bins;  // this item's own, BINNED_ITEMS apart
    int room;
} Adder;

EXACT_FUNCTION void empty_bins(Adder *adder)
{
    for (u32 b = 0; b < BINS; b++) {
        const i64 bin = adder->bins[b * BINNED_ITEMS];
        const Term term = {abs(bin), 0, 32 * b, bin < 0};
        if (bin) block_add_term(adder->column, COPIES, term, 33);  // 63 bits, but not shifted
        adder->bins[b * BINNED_ITEMS] = 0;
    }
    adder->room = ROOM;
}

EXACT_FUNCTION void reserve(Adder *adder, int count)
{
    if (BINNED && adder->room < count) empty_bins(adder);
    adder->room -= BINNED ? count : 0;
}

// Says whether x is special and has yet to be flagged, so that a batch needs only one branch.
EXACT_FUNCTION bool add(Adder *adder, raw_t x, raw_t y)
{
    if (BINNED) {
        const Term term = term_of(x);
        const int significand = term.negative ? -(int)term.low : (int)term.low;
        adder->bins[term.position / 32 * BINNED_ITEMS] += (i64)((u64)significand << term.position % 32);
        return term.position == LAST_POSITION;
    }
    if (RL_OP == RL_DOT) block_add_product(adder->column, COPIES, x, y);
    else block_add_value(adder->column, COPIES, x);
    return false;
}

EXACT_FUNCTION void flag(Adder *adder, raw_t x)
{
    if (is_special(x)) atomic_or(adder->column + FLAGS_ROW * COPIES, flags_of(x));
}

EXACT_FUNCTION raw_t element(uint4 vector, int k)
{
    const uint words[4] = {vector.s0, vector.s1, vector.s2, vector.s3};
    if (WIDTH == 2) return upsample(words[2 * k + 1], words[2 * k]);
    return WIDTH == 4 ? words[k] : words[k / 2] >> 16 * (k % 2);
}

// A tile is DEPTH vectors for each item of a group. Returns how many elements whole tiles cover.
EXACT_FUNCTION ulong add_tiles(Adder *adder, __global const uint4 *x, __global const uint4 *y, ulong n)
{
    const uint items = get_local_size(0);
    const ulong tiles = n / (items * DEPTH * WIDTH);
    for (ulong tile = get_group_id(0); tile < tiles; tile += get_num_groups(0)) {
        reserve(adder, DEPTH * WIDTH);
        const ulong first = tile * DEPTH * items + get_local_id(0);
        uint4 a[DEPTH], b[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            a[d] = x[first + d * items];
            b[d] = RL_OP == RL_DOT ? y[first + d * items] : a[d];
        }
        bool special = false;
#pragma unroll
        for (int k = 0; k < DEPTH * WIDTH; k++)
            special |= add(adder, element(a[k / WIDTH], k % WIDTH), element(b[k / WIDTH], k % WIDTH));
        if (special)
            for (int k = 0; k < DEPTH * WIDTH; k++)
                flag(adder, ((__global const raw_t *)(x + first + k / WIDTH * items))[k % WIDTH]);
    }
    return tiles * items * DEPTH * WIDTH;
}

__kernel void exact_reduce(RAW_INPUTS, ulong n, __global u64 *scratch)
{
    __local u32 columns[ROWS * COPIES];
    __local i64 bins[BINNED ? BINS * BINNED_ITEMS : 1];  // [bin][item]
    const uint me = get_local_id(0);
    Adder adder = {columns + me % COPIES, bins + (BINNED ? me : 0), ROOM};
    for (int b = 0; BINNED && b < BINS; b++) adder.bins[b * BINNED_ITEMS] = 0;
    for (uint word = me; word < ROWS * COPIES; word += get_local_size(0)) columns[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

#if RL_OP != RL_DOT
    __global const raw_t *y = x;
#endif
    ulong done = 0;
#if !RL_CPU
    if (((size_t)x | (size_t)y) % 16 == 0)
        done = add_tiles(&adder, (__global const uint4 *)x, (__global const uint4 *)y, n);
#endif
    FOR_MY_SHARE(i, n - done) {
        reserve(&adder, 1);
        if (add(&adder, x[done + i], y[done + i])) flag(&adder, x[done + i]);
    }
    if (BINNED) empty_bins(&adder);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint cell = me; cell < CELLS; cell += get_local_size(0))
        hand_over(columns, COPIES, COPIES, me, cell, scratch, 1);
}

__kernel void exact_finish(__global u64 *scratch, __global raw_result_t *result)
{
    *result = round_total(scratch, 1, DIGITS, 32, 0);
    for (int cell = 0; cell < CELLS; cell++) scratch[cell] = 0;
}
#endif
