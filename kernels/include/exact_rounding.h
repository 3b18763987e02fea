// Rounding a long integer once, to nearest even, into any float type. For CUDA, OpenCL and C.
//
// One pass from the lowest cell up settles the carries, which leaves 32-bit digits in two's
// complement. Rounding needs only the top four, and whether any bit beneath them is set.
#ifndef RL_EXACT_ROUNDING_H
#define RL_EXACT_ROUNDING_H

#include "exact_totals.h"

typedef struct {
    i64 pending, pending_above;  // what is known of the next digit, and of the one after it
    u32 last, second, third, beneath;  // the digits so far, from the top; and all others ORed
    int digit;  // the number of the next one
    // Those digits are worth (upper * 2^64 + lower) * 2^(32 (top_digit - 3)) units. The lowest bit
    // is also set if any beneath it is: that tells a tie from a near tie, and is too far down to
    // matter otherwise. Both halves are zero only for zero.
    u64 upper, lower;
    int top_digit;
} Pass;

EXACT_FUNCTION Pass start_pass(int first_digit)
{
    const Pass pass = {0, 0, 0, 0, 0, 0, first_digit, 0, 0, 0};
    return pass;
}

EXACT_FUNCTION void settle_digit(Pass *pass)
{
    const u32 digit = (u32)pass->pending;
    pass->pending = (pass->pending >> 32) + pass->pending_above;
    pass->pending_above = 0;
    // A digit that only repeats the sign of those before it adds nothing.
    if (digit != (u32)((int)pass->last >> 31)) {
        pass->upper = (u64)digit << 32 | pass->last;
        pass->lower = (u64)pass->second << 32 | pass->third | (pass->beneath != 0);
        pass->top_digit = pass->digit;
    }
    pass->beneath |= pass->third;
    pass->third = pass->second;
    pass->second = pass->last;
    pass->last = digit;
    pass->digit++;
}

// Takes the next cell, which is signed, starts `shift` bits into its digit, and is `spacing` bits
// beneath the one after it.
EXACT_FUNCTION void settle_cell(Pass *pass, i64 cell, u32 shift, u32 spacing)
{
    pass->pending += (u32)cell << shift;
    pass->pending_above += cell >> (32 - shift);
    if (shift + spacing >= 32) settle_digit(pass);
}

#define RESULT_FRACTION FRACTION_BITS(RL_RESULT)
#define RESULT_BIAS EXPONENT_BIAS(RL_RESULT)
#define RESULT_SIGN ((u64)1 << SIGN_BIT(RL_RESULT))
#define RESULT_INFINITY ((u64)EXPONENT_ONES(RL_RESULT) << RESULT_FRACTION)
#define RESULT_NAN (RESULT_INFINITY | (u64)1 << (RESULT_FRACTION - 1))

// The narrowest word with room for a result's bits, two more beneath, and a carry.
#if RL_RESULT == RL_FLOAT64
typedef u64 head_t;
#else
typedef u32 head_t;
#endif
#define HEAD_BITS (8 * (int)sizeof(head_t) - 2)

// The float nearest to bits * 2^(exponent - 63), where bit 63 is set unless that is subnormal.
EXACT_FUNCTION raw_result_t nearest_float(bool negative, u64 bits, int exponent)
{
    const head_t head = (head_t)(bits >> (64 - HEAD_BITS)) | (bits << HEAD_BITS != 0);
    const int scale = max(exponent, 1 - RESULT_BIAS);  // subnormals keep fewer bits
    const int dropped = min(HEAD_BITS - 1 - RESULT_FRACTION + scale - exponent, HEAD_BITS + 1);
    const head_t odd = (head >> dropped) & 1;
    const head_t kept = (head + ((head_t)1 << (dropped - 1)) - 1 + odd) >> dropped;
    // The leading one adds itself to the exponent field. So does a carry out of the rounding,
    // which takes the largest subnormal to a normal and the largest value to infinity.
    const head_t finite = ((head_t)(scale + RESULT_BIAS - 1) << RESULT_FRACTION) + kept;
    return (exponent > RESULT_BIAS ? (head_t)RESULT_INFINITY : finite) | (negative ? (head_t)RESULT_SIGN : 0);
}

// One word of a long division, 16 bits at a time. The divisor is under 2^48.
EXACT_FUNCTION u64 divide_word(u64 word, u64 divisor, u64 *remainder)
{
    u64 quotient = 0;
#pragma unroll 1
    for (int shift = 48; shift >= 0; shift -= 16) {
        const u64 dividend = *remainder << 16 | (word >> shift & 0xffff);
        quotient |= dividend / divisor << shift;
        *remainder = dividend % divisor;
    }
    return quotient;
}

// Ends a pass that has taken all the cells of a total of `terms` terms.
EXACT_FUNCTION raw_result_t round_pass(Pass pass, u32 flags, u64 terms)
{
    for (int k = 0; k < 3; k++) settle_digit(&pass);  // what is pending has at most 96 bits
    if (flags == SAW_NAN || (MEAN && !terms)) return RESULT_NAN;
    if (flags) return RESULT_INFINITY | (flags == SAW_MINUS_INFINITY ? RESULT_SIGN : 0);
    if (!pass.upper && !pass.lower) return 0;

    const bool negative = (i64)pass.upper < 0;
    u64 lower = negative ? -pass.lower : pass.lower, upper = negative ? ~pass.upper + !lower : pass.upper;
    int exponent = UNIT + 32 * (pass.top_digit - 3) + 127;
    // The magnitude has at least 96 bits. Divided by up to 2^40 it keeps 56, and a float64 needs 55.
    if (MEAN) {
        u64 remainder = 0;
        upper = divide_word(upper, terms, &remainder);
        lower = divide_word(lower, terms, &remainder);
        lower |= remainder != 0;
        if (!upper) upper = lower, lower = 0, exponent -= 64;
    }
    const int shift = leading_zeros(upper);
    return nearest_float(negative, upper << shift | lower >> 1 >> (63 - shift) | (lower << shift != 0), exponent - shift);
}

#define CELLS_AT_ONCE 4  // loads in flight

// Rounds a device's total. Cell k counts 2^(spacing * k) units. There are DIGITS, 32 apart, except
// as exact_scatter.h says.
EXACT_FUNCTION raw_result_t round_total(IN_DEVICE const u64 *column, u64 stride, u32 digits, u32 spacing, u64 terms)
{
    const u64 flags = column[0];
    Pass pass = start_pass(0);
#pragma unroll 1
    for (u32 first = 0; first < digits; first += CELLS_AT_ONCE) {
        i64 some[CELLS_AT_ONCE];
#pragma unroll
        for (u32 k = 0; k < CELLS_AT_ONCE; k++) some[k] = first + k < digits ? column[(1 + first + k) * stride] : 0;
#pragma unroll
        for (u32 k = 0; k < CELLS_AT_ONCE; k++) settle_cell(&pass, some[k], (first + k) * spacing % 32, spacing);
    }
    return round_pass(pass, (u32)(flags | flags >> 32), terms);
}

#endif
