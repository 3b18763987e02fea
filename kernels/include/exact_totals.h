// Long integers that many threads add to at once. For CUDA, OpenCL and C.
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
#define IN_BLOCK __local
#define IN_DEVICE __global
#define fetch_or atomic_or

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define fetch_add_64 atom_add
#else
// By halves. The halves returned may never have stood together, but each is what this add met, so
// they tell as well whether it wrapped the cell.
EXACT_FUNCTION u64 fetch_add_64(__global u64 *cell, u64 amount)
{
#ifdef __ENDIAN_LITTLE__
    __global u32 *lower = (__global u32 *)cell, *upper = lower + 1;
#else
    __global u32 *upper = (__global u32 *)cell, *lower = upper + 1;
#endif
    const u32 before = atomic_add(lower, (u32)amount), carry = before + (u32)amount < before;
    return upsample(atomic_add(upper, (u32)(amount >> 32) + carry), before);
}
#endif

EXACT_FUNCTION u32 fetch_add_32(__local u32 *word, u32 amount)
{
    // A CPU's group is one item, which has no need of an atomic.
    if (RL_CPU && get_local_size(0) == 1) return (*word += amount) - amount;
    return atomic_add(word, amount);
}
#elif defined(__CUDACC__)
#define IN_BLOCK
#define IN_DEVICE
#define fetch_add_32 atomicAdd
#define fetch_add_64 atomicAdd
#define fetch_or atomicOr
#else  // In C a total belongs to one thread.
#define IN_BLOCK
#define IN_DEVICE
#define fetch_add_32(word, amount) ((*(word) += (amount)) - (amount))
#define fetch_add_64 fetch_add_32
#define fetch_or(word, bits) (*(word) |= (bits))
#endif

// ---- A block's total, in shared memory, where only 32-bit atomics are fast.
//
// It is a column of ROWS words, `stride` apart: the digits of the positive terms' sum, those of
// the negative terms', and the flags. Sums that only grow seldom carry past the words that a term
// covers, whereas one signed sum would ripple to the top each time it crossed zero.
#define FLAGS_ROW (2 * DIGITS)
#define ROWS (2 * DIGITS + 1)

// The upper word of (upper, lower) << (shift % 32).
EXACT_FUNCTION u32 funnel(u32 lower, u32 upper, u32 shift)
{
#ifdef __CUDACC__
    return __funnelshift_l(lower, upper, shift);
#elif defined(__OPENCL_VERSION__)
    return (u32)((upsample(upper, lower) << shift % 32) >> 32);
#else
    return (u32)((((u64)upper << 32 | lower) << shift % 32) >> 32);
#endif
}

// The words that a term of this many bits covers, once shifted by up to 31.
#define SPAN(bits) (((bits) + 62) / 32)

// The k-th of them, counting from the lowest.
EXACT_FUNCTION u32 word_of(Term term, int k)
{
    const u32 limbs[6] = {0, (u32)term.low, (u32)(term.low >> 32), (u32)term.high, (u32)(term.high >> 32), 0};
    return funnel(limbs[k], limbs[k + 1], term.position);
}

EXACT_FUNCTION IN_BLOCK u32 *first_word(IN_BLOCK u32 *column, u32 stride, Term term)
{
    return column + term.negative * (DIGITS * stride) + term.position / 32 * stride;
}

// Adds a term to the `span` words that it covers, and says whether it carried out of the last.
EXACT_FUNCTION bool add_words(IN_BLOCK u32 *word, u32 stride, Term term, int span)
{
    u32 carry = 0;
#pragma unroll
    for (int k = 0; k < span - 1; k++) {
        const u32 digit = word_of(term, k);
        carry = (u32)(((u64)fetch_add_32(word + k * stride, digit + carry) + digit + carry) >> 32);
    }
    // No term fills its last word, so the carry fits.
    const u32 last = word_of(term, span - 1) + carry;
    return fetch_add_32(word + (span - 1) * stride, last) + last < last;
}

// The first step stands outside the loop, which is then almost never entered. NVIDIA's compiler
// takes a loop around an atomic for a spin lock, and lets the rest of the warp go on without the
// lane that is in it. A warp split like that stays split: the whole sum ran ten times slower.
EXACT_FUNCTION void carry_into(IN_BLOCK u32 *word, u32 stride)
{
    if (fetch_add_32(word, 1u) != ~0u) return;
    do word += stride;
    while (fetch_add_32(word, 1u) == ~0u);
}

// For a term of at most `bits` bits.
EXACT_FUNCTION void block_add_term(IN_BLOCK u32 *column, u32 stride, Term term, int bits)
{
    IN_BLOCK u32 *word = first_word(column, stride, term);
    if (add_words(word, stride, term, SPAN(bits))) carry_into(word + SPAN(bits) * stride, stride);
}

EXACT_FUNCTION void block_add_value(IN_BLOCK u32 *column, u32 stride, raw_t x)
{
    const Term term = term_of(x);
    IN_BLOCK u32 *word = first_word(column, stride, term);
    const bool carried = add_words(word, stride, term, SPAN(TERM_BITS));
    const bool special = term.position == LAST_POSITION;
    if (carried || special) {  // one branch for both
        if (carried) carry_into(word + SPAN(TERM_BITS) * stride, stride);
        if (special) fetch_or(column + FLAGS_ROW * stride, flags_of(x));
    }
}

EXACT_FUNCTION void block_add_product(IN_BLOCK u32 *column, u32 stride, raw_t x, raw_t y)
{
    const Term a = term_of(x), b = term_of(y), term = product_of(a, b);
    IN_BLOCK u32 *word = first_word(column, stride, term);
    const bool carried = add_words(word, stride, term, SPAN(TERM_BITS));
    const bool special = max(a.position, b.position) == LAST_POSITION;
    if (carried || special) {
        if (carried) carry_into(word + SPAN(TERM_BITS) * stride, stride);
        if (special) fetch_or(column + FLAGS_ROW * stride, flags_of_product(x, y));
    }
}

// ---- The device's total, in global memory, where a 64-bit atomic costs what a 32-bit one does.
//
// It is a column of CELLS 64-bit cells, `stride` apart: the flags, then the digits, which are
// signed. Digit k counts 2^(32 k) units, so neighbours overlap by half.
#define CELLS (1 + DIGITS)

EXACT_FUNCTION IN_DEVICE u64 *digit_cell(IN_DEVICE u64 *column, u64 stride, u32 digit)
{
    return column + (1 + digit) * stride;
}

// Says whether the cell wrapped.
EXACT_FUNCTION bool add_to_cell(IN_DEVICE u64 *cell, i64 amount)
{
    const u64 before = fetch_add_64(cell, (u64)amount), after = before + amount;
    return (i64)((before ^ after) & (amount ^ after)) < 0;
}

EXACT_FUNCTION void device_add(IN_DEVICE u64 *column, u64 stride, u32 digit, i64 amount)
{
    if (!amount || !add_to_cell(digit_cell(column, stride, digit), amount)) return;
    // The cell lost 2^64, which is 2^32 of the next. As above, the loop is almost never entered.
    const i64 carry = amount < 0 ? -((i64)1 << 32) : (i64)1 << 32;
    if (++digit == DIGITS || !add_to_cell(digit_cell(column, stride, digit), carry)) return;
    while (++digit < DIGITS && add_to_cell(digit_cell(column, stride, digit), carry)) {}
}

// The flags are in whichever half of their cell comes first; the other half stays zero.
EXACT_FUNCTION void device_flag(IN_DEVICE u64 *column, u32 flags)
{
#if IN_C
    *column |= flags;
#else
    if (flags) fetch_or((IN_DEVICE u32 *)column, flags);
#endif
}

// ---- From a block's total to the device's.
//
// A block has `copies` columns side by side, a power of two. Threads start at different copies,
// to keep off each other's banks.
EXACT_FUNCTION i64 block_digit(IN_BLOCK const u32 *columns, u32 stride, u32 copies, u32 thread, u32 digit)
{
    i64 amount = 0;
#pragma unroll 8
    for (u32 k = 0; k < copies; k++) {
        IN_BLOCK const u32 *word = columns + digit * stride + ((k + thread) & (copies - 1));
        amount += (i64)word[0] - word[DIGITS * stride];
    }
    return amount;
}

EXACT_FUNCTION u32 block_flags(IN_BLOCK const u32 *columns, u32 stride, u32 copies, u32 thread)
{
    u32 flags = 0;
#pragma unroll 8
    for (u32 k = 0; k < copies; k++) flags |= columns[FLAGS_ROW * stride + ((k + thread) & (copies - 1))];
    return flags;
}

// Adds the block's share of one of the CELLS cells.
EXACT_FUNCTION void hand_over(IN_BLOCK const u32 *columns, u32 block_stride, u32 copies, u32 thread,
                              u32 cell, IN_DEVICE u64 *column, u64 stride)
{
    if (cell == 0) device_flag(column, block_flags(columns, block_stride, copies, thread));
    else device_add(column, stride, cell - 1, block_digit(columns, block_stride, copies, thread, cell - 1));
}

#endif
