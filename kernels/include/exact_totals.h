// Long integers that many threads add to at once. For CUDA and OpenCL alike.
//
// Both kinds have a digit for each 32 bits, and carry the same way: an atomic add returns what
// the digit held, so the one thread whose add wrapped it knows, and passes that on to the next
// digit. Carries may arrive in any order; when all threads are done, none is owed.
//
// Headroom: no digit but the top one has a limit. A total holds 2^40 of the largest term.
#ifndef RL_EXACT_TOTALS_H
#define RL_EXACT_TOTALS_H

#include "exact_terms.h"

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define IN_BLOCK __local
#define IN_DEVICE __global
#define fetch_add_64 atom_add
#define fetch_or atomic_or

EXACT_FUNCTION u32 fetch_add_32(__local u32 *word, u32 amount)
{
    // A CPU's group is one item, which has no need of an atomic.
    if (RL_CPU && get_local_size(0) == 1) return (*word += amount) - amount;
    return atomic_add(word, amount);
}
#else
#define IN_BLOCK
#define IN_DEVICE
#define fetch_add_32 atomicAdd
#define fetch_add_64 atomicAdd
#define fetch_or atomicOr
#endif

// ---- A block's total, in shared memory, where only 32-bit atomics are fast.
//
// It is a column of ROWS words, `stride` apart: the digits of the positive terms' sum, those of
// the negative terms', and the flags. Sums that only grow seldom carry past the words that a term
// covers, whereas one signed sum would ripple to the top each time it crossed zero.
#define FLAGS_ROW (2 * DIGITS)
#define ROWS (2 * DIGITS + 1)

// The upper word of (upper, lower) << shift.
EXACT_FUNCTION u32 funnel(u32 lower, u32 upper, u32 shift)
{
#ifdef __CUDACC__
    return __funnelshift_l(lower, upper, shift);
#else
    return (u32)((((u64)upper << 32 | lower) << shift) >> 32);
#endif
}

// Adds a term of at most `bits` bits to the words that it covers. Returns the word that is still
// owed a carry, through `next`, and whether it is.
EXACT_FUNCTION u32 add_words(IN_BLOCK u32 *column, u32 stride, Term term, int bits, IN_BLOCK u32 **next)
{
    const u32 limbs[6] = {0, (u32)term.low, (u32)(term.low >> 32), (u32)term.high, (u32)(term.high >> 32), 0};
    IN_BLOCK u32 *word = column + (term.negative * DIGITS + term.position / 32) * stride;
    u32 carry = 0;
#pragma unroll
    for (int k = 0; k < 5; k++) {
        if (32 * k >= bits + 31) break;
        const u32 digit = funnel(limbs[k], limbs[k + 1], term.position % 32);
        const u32 before = fetch_add_32(word, digit + carry);
        carry = (u32)(((u64)before + digit + carry) >> 32);
        word += stride;
    }
    *next = word;
    return carry;
}

EXACT_FUNCTION void ripple(IN_BLOCK u32 *word, u32 stride, u32 carry)
{
    for (; carry; word += stride) carry = fetch_add_32(word, 1u) == ~0u;
}

EXACT_FUNCTION void block_add_value(IN_BLOCK u32 *column, u32 stride, raw_t x)
{
    IN_BLOCK u32 *next;
    const u32 carry = add_words(column, stride, term_of(x), TERM_BITS, &next);
    if (carry | is_special(x)) {
        ripple(next, stride, carry);
        if (is_special(x)) fetch_or(column + FLAGS_ROW * stride, flags_of(x));
    }
}

EXACT_FUNCTION void block_add_product(IN_BLOCK u32 *column, u32 stride, raw_t x, raw_t y)
{
    IN_BLOCK u32 *next;
    const u32 carry = add_words(column, stride, product_of(x, y), TERM_BITS, &next);
    const bool special = is_special(x) | is_special(y);
    if (carry | special) {
        ripple(next, stride, carry);
        if (special) fetch_or(column + FLAGS_ROW * stride, flags_of_product(x, y));
    }
}

// ---- The device's total, in global memory, where a 64-bit atomic costs what a 32-bit one does.
//
// It is a column of CELLS signed 64-bit cells, `stride` apart: the digits, then the flags. Cell k
// counts 2^(32 k) units, so neighbours overlap by half and a float32 fits in one cell whole.
#define CELLS (DIGITS + 1)

EXACT_FUNCTION void device_add(IN_DEVICE u64 *column, u64 stride, u32 digit, i64 amount)
{
    for (; amount && digit < DIGITS; digit++) {
        const u64 before = fetch_add_64(column + digit * stride, (u64)amount), after = before + amount;
        const bool wrapped = (i64)((before ^ after) & (amount ^ after)) < 0;
        if (!wrapped) return;
        amount = amount < 0 ? -((i64)1 << 32) : (i64)1 << 32;  // the 2^64 that this cell lost
    }
}

// The flags are in whichever half of their cell comes first; the other half stays zero.
EXACT_FUNCTION void device_flag(IN_DEVICE u64 *column, u64 stride, u32 flags)
{
    if (flags) fetch_or((IN_DEVICE u32 *)(column + DIGITS * stride), flags);
}

EXACT_FUNCTION void device_add_value(IN_DEVICE u64 *column, u64 stride, raw_t x)
{
    if (is_special(x)) {
        device_flag(column, stride, flags_of(x));
        return;
    }
    const Term term = term_of(x);
    const u32 digit = term.position / 32, shift = term.position % 32;
    const i64 amount = term.negative ? -(i64)term.low : (i64)term.low;
    if (TERM_BITS < 32) {
        device_add(column, stride, digit, (i64)((u64)amount << shift));
    } else {
        device_add(column, stride, digit, (u32)amount << shift);
        device_add(column, stride, digit + 1, amount >> (32 - shift));
    }
}

// Adds one cell's worth of a block's total to the device's. The block has `copies` columns side
// by side, a power of two. Threads start at different copies, to keep off each other's banks.
EXACT_FUNCTION void hand_over(IN_BLOCK const u32 *columns, u32 block_stride, u32 copies, u32 thread,
                              u32 cell, IN_DEVICE u64 *column, u64 device_stride)
{
    if (cell == DIGITS) {
        u32 flags = 0;
        for (u32 k = 0; k < copies; k++)
            flags |= columns[FLAGS_ROW * block_stride + ((k + thread) & (copies - 1))];
        device_flag(column, device_stride, flags);
        return;
    }
    i64 amount = 0;
    for (u32 k = 0; k < copies; k++) {
        IN_BLOCK const u32 *word = columns + cell * block_stride + ((k + thread) & (copies - 1));
        amount += (i64)word[0] - word[DIGITS * block_stride];
    }
    device_add(column, device_stride, cell, amount);
}

#endif
