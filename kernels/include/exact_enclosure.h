// A cheap interval that must contain an exact total. For CUDA, OpenCL and C.
//
// If both ends of the interval round to the same result, that result is correctly rounded, whatever
// the order of addition was. If not, the caller adds that output's terms again as integers
// (exact_window.h). So no result depends on what is here, only its speed.
//
// TwoSum gives the error of a floating-point addition, exactly. `sum` takes the terms, `error` takes
// the errors of `sum`, and `rest` those of `error`. Only the additions to `rest` lose anything, each
// at most half a unit in the last place of `rest`, and `doubt` keeps count:
//
//     |total - (sum + error + rest)| <= doubt * EPSILON
//
// Exact ties are common among few terms, and a doubt of zero settles them. The sign of `rest`
// settles a tie that far smaller terms have tipped. A result much narrower than the working type
// needs no `error`. A term costs 14 operations, or then 8; an H200 has time for 28 on each float32.
//
// Overflow, infinity and NaN make an end that is not finite, which settles nothing. No step may be
// reassociated, as -ffast-math would.
#ifndef RL_EXACT_ENCLOSURE_H
#define RL_EXACT_ENCLOSURE_H

#include "exact_rounding.h"

#ifndef ENCLOSED  // 0 sends every output to the integers, as on a device with no float64
#define ENCLOSED 1
#endif

// The working type. On a GPU float32 work stays in float32, as most cards have little else.
#if ENCLOSED && (RL_VALUE == RL_FLOAT64 || RL_RESULT == RL_FLOAT64 || IN_C)
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define REAL RL_FLOAT64
typedef double real;
typedef u64 real_bits;
#define EPSILON 0x1p-52
#else
#define REAL RL_FLOAT32
typedef float real;
typedef u32 real_bits;
#define EPSILON 0x1p-23f
#endif
#define HAS_ERROR (RL_RESULT == REAL)
#define REAL_FRACTION FRACTION_BITS(REAL)

// The error of a product under TINY may not be a normal float. OpenCL may flush any subnormal, so
// there a value under TINY is no safer. Such terms are left out, and only counted in the doubt.
#if REAL == RL_FLOAT64 && (RL_VALUE == RL_FLOAT64 || IN_C)
#define TINY 0x1p-914
#else
#define TINY 0x1p-76f
#endif
#ifdef __OPENCL_VERSION__
#define MAY_FLUSH 1
#else
#define MAY_FLUSH 0
#endif

#if IN_C
#include <math.h>
#endif

typedef struct {
    real sum, rest, doubt;
#if HAS_ERROR
    real error;
#endif
} Enclosure;

EXACT_FUNCTION real_bits bits_of(real x)
{
    const union { real value; real_bits bits; } both = {x};
    return both.bits;
}

EXACT_FUNCTION real real_of(real_bits bits)
{
    const union { real_bits bits; real value; } both = {bits};
    return both.value;
}

EXACT_FUNCTION float float_of(u32 bits)
{
    const union { u32 bits; float value; } both = {bits};
    return both.value;
}

EXACT_FUNCTION real value_of(raw_t x)
{
#if RL_VALUE == RL_FLOAT64
    return real_of(x);
#elif RL_VALUE == RL_FLOAT32
    return float_of(x);
#elif RL_VALUE == RL_BFLOAT16
    return float_of((u32)x << 16);
#elif defined(__CUDACC__)
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x));
    return value;
#else
    // A subnormal is read as a normal, whose leading one is then taken away.
    const u32 exponent = exponent_of(x), bias = exponent ? is_special(x) ? 224 : 112 : 113;
    const float size = float_of(((x & 0x7fffu) << 13) + (bias << 23)) - float_of(exponent ? 0 : 113u << 23);
    return x >> 15 ? -size : size;
#endif
}

EXACT_FUNCTION Enclosure empty_enclosure(void)
{
    Enclosure e;
    e.sum = e.rest = e.doubt = 0;
#if HAS_ERROR
    e.error = 0;
#endif
    return e;
}

// Adds x to *total, and returns what the rounding lost.
EXACT_FUNCTION real two_sum(real *total, real x)
{
    const real before = *total, after = before + x, of_x = after - before;
    *total = after;
    return (before - (after - of_x)) + (x - of_x);
}

// The factor makes up for this sum's own rounding, however long it runs.
EXACT_FUNCTION void add_doubt(Enclosure *e, real size) { e->doubt = fma(e->doubt, 1 + 2 * EPSILON, size); }

EXACT_FUNCTION void add_to_rest(Enclosure *e, real x)
{
    e->rest += x;
    add_doubt(e, fabs(e->rest));
}

EXACT_FUNCTION void add_to_error(Enclosure *e, real x)
{
#if HAS_ERROR
    x = two_sum(&e->error, x);
#endif
    add_to_rest(e, x);
}

EXACT_FUNCTION void add_to_sum(Enclosure *e, real x) { add_to_error(e, two_sum(&e->sum, x)); }

// `nonzero` is known from the factors' bits, which no device flushes.
EXACT_FUNCTION void add_product(Enclosure *e, real x, real y, bool nonzero, bool fits)
{
    const real product = fma(x, y, (real)0);  // x * y could be fused into the addition that follows
    const bool tiny = nonzero & (fabs(product) < TINY);
    // A flushed factor is under TINY too, but the other may be large.
    e->doubt += tiny ? TINY / EPSILON * (MAY_FLUSH ? 2 + fabs(x) + fabs(y) : 2) : 0;
    add_to_sum(e, tiny ? 0 : product);
    if (!fits) add_to_error(e, tiny ? 0 : fma(x, y, -product));
}

// Adds one term. A sum ignores `y`.
EXACT_FUNCTION void enclose(Enclosure *e, raw_t x, raw_t y)
{
    const bool fits = TERM_BITS <= REAL_FRACTION + 1;
    const bool may_be_tiny = RL_VALUE != RL_FLOAT16 && (MAY_FLUSH || (FACTORS == 2 && (REAL == RL_FLOAT32 || !fits)));
    const bool nonzero = ((raw_t)(x << 1) != 0) & (FACTORS == 1 || (raw_t)(y << 1) != 0);
    const real other = FACTORS == 2 ? value_of(y) : 1;
    if (may_be_tiny) add_product(e, value_of(x), other, nonzero, fits);
    else add_to_sum(e, value_of(x) * other);
}

EXACT_FUNCTION void join(Enclosure *e, Enclosure other)
{
    add_to_sum(e, other.sum);
#if HAS_ERROR
    add_to_error(e, other.error);
#endif
    e->rest += other.rest;
    add_doubt(e, fabs(e->rest));
    add_doubt(e, other.doubt);
}

EXACT_FUNCTION real error_of(Enclosure e)
{
#if HAS_ERROR
    return e.error;
#else
    return 0;
#endif
}

// Long division: each digit of the quotient is a float, which need only be near. Its multiple of
// the divisor is then taken from the total with no loss.
EXACT_FUNCTION Enclosure divided(Enclosure e, u64 count)
{
    const real divisor = (real)count, divisor_rest = (real)(i64)(count - (u64)divisor);
    Enclosure quotient = empty_enclosure();
#pragma unroll
    for (int k = 0; k < 1 + HAS_ERROR; k++) {
        const real digit = (e.sum + error_of(e) + e.rest) / divisor;
        add_product(&e, -digit, divisor, digit != 0, false);
        if (count >> (REAL_FRACTION + 1)) add_product(&e, -digit, divisor_rest, digit != 0, false);
        add_to_sum(&quotient, digit);
    }
    // The remainder is divided in the ordinary way, which OpenCL lets be 2.5 units off.
    const real head = e.sum + error_of(e), size = fabs(head) + fabs(e.rest);
    add_to_rest(&quotient, (head + e.rest) / divisor);
    if (size != 0 || e.doubt != 0) add_doubt(&quotient, (2 * e.doubt + 8 * size) / divisor + TINY);
    return quotient;
}

// a + b, or if that is no float, whichever neighbour has an odd last bit. Rounding this again, to
// two or more bits fewer, gives what rounding a + b would.
EXACT_FUNCTION real sum_to_odd(real a, real b)
{
    const real lost = two_sum(&a, b);
    const real_bits bits = bits_of(a), toward_zero = (bits ^ bits_of(lost)) >> SIGN_BIT(REAL);
    return real_of(lost != 0 ? (bits - toward_zero) | 1 : bits);
}

// head + tail + small, in a form that `result_of` rounds correctly. `tail` is what `head` lost.
EXACT_FUNCTION real end_of(real head, real tail, real small)
{
    return HAS_ERROR ? head + sum_to_odd(tail, small) : sum_to_odd(head, small);
}

EXACT_FUNCTION raw_result_t result_of(real x)
{
    const real_bits bits = bits_of(x);
    if (RL_RESULT == REAL) return bits;
    // With the same exponent field, the whole word can be rounded as an integer.
    if (RL_RESULT == RL_BFLOAT16 && REAL == RL_FLOAT32) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    const int position = max((int)(bits >> REAL_FRACTION & EXPONENT_ONES(REAL)) - 1, 0);
    const u64 significand = (u64)(real_bits)(bits - ((real_bits)position << REAL_FRACTION)) << (63 - REAL_FRACTION);
    return nearest_float(bits >> SIGN_BIT(REAL), significand, position + 1 - EXPONENT_BIAS(REAL));
}

// Says whether the enclosure of `terms` terms settles the result. If so, that is in *result.
EXACT_FUNCTION bool settles(Enclosure e, u64 terms, raw_result_t *result)
{
    if (MEAN) e = divided(e, terms);
    real low = e.sum + error_of(e), high = low;
    if (e.doubt != 0) {
        real head = e.sum, tail = 0, small;
        if (HAS_ERROR) {
            real middle = error_of(e);
            small = two_sum(&middle, e.rest);
            tail = two_sum(&head, middle);
        } else {
            small = two_sum(&head, e.rest);
        }
        // Twice what is needed, which covers the roundings of these three lines.
        const real margin = 2 * EPSILON * (e.doubt + fabs(small));
        low = end_of(head, tail, small - margin);
        high = end_of(head, tail, small + margin);
    }
    *result = result_of(low);
    const bool finite = fabs(low) + fabs(high) < real_of((real_bits)EXPONENT_ONES(REAL) << REAL_FRACTION);
    return ENCLOSED & finite & ((!IN_C && bits_of(low) == bits_of(high)) || *result == result_of(high));
}

#endif
