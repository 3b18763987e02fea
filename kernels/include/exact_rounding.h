// Rounding a long integer once, to nearest even, into any float type. For CUDA, OpenCL and C.
//
// One pass from the lowest cell up settles the carries, which leaves 32-bit digits in two's
// complement. Rounding needs only the top three, and whether any bit beneath them is set.
#ifndef RL_EXACT_ROUNDING_H
#define RL_EXACT_ROUNDING_H

#include "exact_totals.h"

typedef struct {
    i64 pending, pending_above;  // what is known of the next digit, and of the one after it
    u32 last, before_last, beneath;  // the digits so far: the last two, and all others ORed
    int count;
    // Those digits are worth (top * 2^64 + rest) * 2^(32 (top_digit - 2)) units. The lowest bit
    // of `rest` is also set if any beneath it is: that tells a tie from a near tie, and is too far
    // down to matter otherwise. Both are zero only for zero.
    u64 rest;
    u32 top;
    int top_digit;
} Pass;

EXACT_FUNCTION void settle_digit(Pass *pass)
{
    const u32 digit = (u32)pass->pending;
    pass->pending = (pass->pending >> 32) + pass->pending_above;
    pass->pending_above = 0;
    // A digit that only repeats the sign of those before it adds nothing.
    if (digit != (u32)((int)pass->last >> 31)) {
        pass->rest = (u64)pass->last << 32 | pass->before_last | (pass->beneath != 0);
        pass->top = digit;
        pass->top_digit = pass->count;
    }
    pass->beneath |= pass->before_last;
    pass->before_last = pass->last;
    pass->last = digit;
    pass->count++;
}

#define CELLS_AT_ONCE 4  // loads in flight

// Cell k is signed, and counts 2^(spacing * k) units.
EXACT_FUNCTION Pass settle(IN_DEVICE const u64 *cells, u64 stride, u32 count, u32 spacing)
{
    Pass pass = {0, 0, 0, 0, 0, 0, 0, 0, 0};
#pragma unroll 1
    for (u32 first = 0; first < count; first += CELLS_AT_ONCE) {
        i64 some[CELLS_AT_ONCE];
#pragma unroll
        for (u32 k = 0; k < CELLS_AT_ONCE; k++) some[k] = first + k < count ? cells[(first + k) * stride] : 0;
#pragma unroll
        for (u32 k = 0; k < CELLS_AT_ONCE; k++) {
            const u32 shift = (first + k) * spacing % 32;
            pass.pending += (u32)some[k] << shift;
            pass.pending_above += some[k] >> (32 - shift);
            if (shift + spacing >= 32) settle_digit(&pass);
        }
    }
    for (int k = 0; k < 3; k++) settle_digit(&pass);  // what is pending has at most 96 bits
    return pass;
}

#define RESULT_FRACTION FRACTION_BITS(RL_RESULT)
#define RESULT_BIAS EXPONENT_BIAS(RL_RESULT)
#define RESULT_SIGN ((u64)1 << SIGN_BIT(RL_RESULT))
#define RESULT_INFINITY ((u64)EXPONENT_ONES(RL_RESULT) << RESULT_FRACTION)
#define RESULT_NAN (RESULT_INFINITY | (u64)1 << (RESULT_FRACTION - 1))

// The bits of the float nearest to head * 2^(exponent - 61), where bit 61 is head's highest.
EXACT_FUNCTION u64 nearest_float(u64 head, int exponent)
{
    if (exponent > RESULT_BIAS) return RESULT_INFINITY;
    const int scale = max(exponent, 1 - RESULT_BIAS);  // subnormals keep fewer bits
    const int dropped = min(61 - RESULT_FRACTION + scale - exponent, 63);
    const u64 odd = (head >> dropped) & 1;
    const u64 kept = (head + ((u64)1 << (dropped - 1)) - 1 + odd) >> dropped;
    // The leading one adds itself to the exponent field. So does a carry out of the rounding,
    // which takes the largest subnormal to a normal and the largest value to infinity.
    return ((u64)(scale + RESULT_BIAS - 1) << RESULT_FRACTION) + kept;
}

// A device's total has DIGITS digits with a spacing of 32, except as exact_runs.h says.
EXACT_FUNCTION raw_result_t round_total(IN_DEVICE const u64 *column, u64 stride, u32 digits, u32 spacing)
{
    const u64 flag_cell = column[0];
    const Pass pass = settle(column + stride, stride, digits, spacing);
    const u32 flags = (u32)(flag_cell | flag_cell >> 32);
    if (flags == SAW_NAN) return RESULT_NAN;
    if (flags) return RESULT_INFINITY | (flags == SAW_MINUS_INFINITY ? RESULT_SIGN : 0);
    if (!pass.top && !pass.rest) return 0;

    const bool negative = (int)pass.top < 0;
    const u64 rest = negative ? -pass.rest : pass.rest;
    const u32 top = negative ? ~pass.top + (rest == 0) : pass.top;
    // The magnitude has from 64 to 96 bits. Keep 62, the lowest again standing for all beneath.
    const int excess = 34 - (int)leading_zeros(top);
    const u64 head = (u64)top << (64 - excess) | rest >> excess | (rest << (64 - excess) != 0);
    const int exponent = UNIT + 32 * (pass.top_digit - 2) + excess + 61;
    return nearest_float(head, exponent) | (negative ? RESULT_SIGN : 0);
}

#endif
