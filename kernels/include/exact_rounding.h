// Rounding a long integer once, to nearest even, into any float type. For CUDA and OpenCL alike.
//
// One pass from the lowest cell up settles the carries, which leaves 32-bit digits in two's
// complement. Rounding needs only the top three, and whether any bit beneath them is set.
#ifndef RL_EXACT_ROUNDING_H
#define RL_EXACT_ROUNDING_H

#include "exact_totals.h"

// Worth (top * 2^64 + rest) * 2^(32 (digit - 2)) units. The lowest bit of `rest` is also set if
// any beneath it is: that tells a tie from a near tie, and is too far down to matter otherwise.
typedef struct {
    u64 rest;
    u32 top;
    int digit;  // -1 for zero
} Leading;

EXACT_FUNCTION Leading leading_digits(IN_DEVICE const u64 *column, u64 stride)
{
    Leading leading = {0, 0, -1};
    u32 last = 0, before_last = 0, beneath = 0;
    i64 carry = 0;
#pragma unroll 12
    for (int k = 0; k < DIGITS + 2; k++) {  // two more for the last carry
        const i64 cell = k < DIGITS ? (i64)column[k * stride] : 0;
        const i64 sum = carry + (u32)cell;
        const u32 digit = (u32)sum;
        carry = (cell >> 32) + (sum >> 32);
        // A digit that only repeats the sign of those before it adds nothing.
        if (digit != (u32)((int)last >> 31)) {
            leading.rest = (u64)last << 32 | before_last | (beneath != 0);
            leading.top = digit;
            leading.digit = k;
        }
        beneath |= before_last;
        before_last = last;
        last = digit;
    }
    return leading;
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

EXACT_FUNCTION raw_result_t round_total(IN_DEVICE const u64 *column, u64 stride)
{
    const u64 flag_cell = column[DIGITS * stride];
    const Leading leading = leading_digits(column, stride);
    const u32 flags = (u32)(flag_cell | flag_cell >> 32);
    if (flags == SAW_NAN) return RESULT_NAN;
    if (flags) return RESULT_INFINITY | (flags == SAW_MINUS_INFINITY ? RESULT_SIGN : 0);
    if (leading.digit < 0) return 0;

    const bool negative = (int)leading.top < 0;
    const u64 rest = negative ? -leading.rest : leading.rest;
    const u32 top = negative ? ~leading.top + (rest == 0) : leading.top;
    // The magnitude has from 64 to 96 bits. Keep 62, the lowest again standing for all beneath.
    const int excess = 34 - (int)leading_zeros(top);
    const u64 head = (u64)top << (64 - excess) | rest >> excess | (rest << (64 - excess) != 0);
    const int exponent = UNIT + 32 * (leading.digit - 2) + excess + 61;
    return nearest_float(head, exponent) | (negative ? RESULT_SIGN : 0);
}

#endif
