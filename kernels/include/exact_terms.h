// A float, or the product of two, as a whole number of one tiny unit. For CUDA, OpenCL and C.
//
// Every finite float is a significand times a power of two, and so is every product. Counted in
// units of 2^UNIT, the smallest of them, terms are integers, and integer addition gives
// the same total in any order. There is no floating-point arithmetic here, so it does not matter
// whether a device flushes subnormals, or has 16-bit floats at all.
#ifndef RL_EXACT_TERMS_H
#define RL_EXACT_TERMS_H

#include "choices.h"

#ifdef __clang__  // the choices are macros, and conditions are meant to fold
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#endif

#ifdef __OPENCL_VERSION__
#define EXACT_FUNCTION static inline __attribute__((always_inline))
typedef ulong u64;
typedef long i64;
#define high_product mul_hi
#define leading_zeros clz
#elif defined(__CUDACC__)
#define EXACT_FUNCTION __device__ __forceinline__
typedef unsigned long long u64;
typedef long long i64;
#define high_product __umul64hi
#define leading_zeros __clzll
#else
#include <stdbool.h>
#define EXACT_FUNCTION static inline __attribute__((always_inline))
typedef unsigned long long u64;
typedef long long i64;
#define high_product(a, b) (u64)((unsigned __int128)(a) * (b) >> 64)
#define leading_zeros __builtin_clzll
EXACT_FUNCTION int min(int a, int b) { return a < b ? a : b; }
EXACT_FUNCTION int max(int a, int b) { return a > b ? a : b; }
#endif
typedef unsigned int u32;

#if defined(__OPENCL_VERSION__) || defined(__CUDACC__)
#define IN_C 0
#else
#define IN_C 1
#endif

// The bits of an input and of a result.
#if RL_BYTES(RL_VALUE) == 2
typedef unsigned short raw_t;
#elif RL_BYTES(RL_VALUE) == 4
typedef u32 raw_t;
#else
typedef u64 raw_t;
#endif
#if RL_BYTES(RL_RESULT) == 2
typedef unsigned short raw_result_t;
#elif RL_BYTES(RL_RESULT) == 4
typedef u32 raw_result_t;
#else
typedef u64 raw_result_t;
#endif

#define FRACTION_BITS(type) \
    ((type) == RL_FLOAT16 ? 10 : (type) == RL_BFLOAT16 ? 7 : (type) == RL_FLOAT32 ? 23 : 52)
#define SIGN_BIT(type) (8 * RL_BYTES(type) - 1)
#define EXPONENT_ONES(type) ((1 << (SIGN_BIT(type) - FRACTION_BITS(type))) - 1)  // NaN, infinity
#define EXPONENT_BIAS(type) (EXPONENT_ONES(type) / 2)

#ifndef MEAN  // 1 to divide each total by its number of terms, before it is rounded
#define MEAN 0
#endif
#define FACTORS (RL_OP == RL_DOT ? 2 : 1)
#define UNIT (FACTORS * (1 - EXPONENT_BIAS(RL_VALUE) - FRACTION_BITS(RL_VALUE)))
#define LAST_POSITION (EXPONENT_ONES(RL_VALUE) - 1)  // where NaN and the infinities fall
#define TERM_BITS (FACTORS * (FRACTION_BITS(RL_VALUE) + 1))
#define RANGE_BITS (FACTORS * LAST_POSITION + TERM_BITS)  // any term is under 2^this units

// A total has 32-bit digits, enough of them for 2^40 of the largest term.
#define HEADROOM_BITS 40
#define DIGITS ((RANGE_BITS + HEADROOM_BITS + 31) / 32)

// What an integer cannot hold is remembered in flags, which OR combines in any order.
#define SAW_PLUS_INFINITY 1u
#define SAW_MINUS_INFINITY 2u
#define SAW_NAN (SAW_PLUS_INFINITY | SAW_MINUS_INFINITY)

// Worth (high * 2^64 + low) * 2^position units. Only a float64 product needs `high`.
typedef struct {
    u64 low, high;
    u32 position, negative;
} Term;

EXACT_FUNCTION u32 exponent_of(raw_t x)
{
    return (u32)(x >> FRACTION_BITS(RL_VALUE)) & EXPONENT_ONES(RL_VALUE);
}

EXACT_FUNCTION raw_t fraction_of(raw_t x) { return x & (((raw_t)1 << FRACTION_BITS(RL_VALUE)) - 1); }

EXACT_FUNCTION bool is_special(raw_t x) { return exponent_of(x) == EXPONENT_ONES(RL_VALUE); }

// NaN and the infinities come out as large numbers. Adding those does no harm, since their flags
// overrule the total, and it saves a branch.
EXACT_FUNCTION Term term_of(raw_t x)
{
    const raw_t magnitude = x & (((raw_t)1 << SIGN_BIT(RL_VALUE)) - 1);
    const u32 position = max((int)(magnitude >> FRACTION_BITS(RL_VALUE)) - 1, 0);
    // What is left of the exponent field is a normal's implicit one, or a subnormal's zero.
    const raw_t significand = magnitude - ((raw_t)position << FRACTION_BITS(RL_VALUE));
    const Term term = {significand, 0, position, (u32)(x >> SIGN_BIT(RL_VALUE))};
    return term;
}

// An integer product neither overflows nor underflows, as a product of doubles would.
EXACT_FUNCTION Term product_of(Term a, Term b)
{
    const Term term = {a.low * b.low, TERM_BITS > 64 ? high_product(a.low, b.low) : 0,
                       a.position + b.position, a.negative ^ b.negative};
    return term;
}

// For an x that is special.
EXACT_FUNCTION u32 flags_of(raw_t x)
{
    return fraction_of(x) ? SAW_NAN : x >> SIGN_BIT(RL_VALUE) ? SAW_MINUS_INFINITY : SAW_PLUS_INFINITY;
}

// For factors of which at least one is special.
EXACT_FUNCTION u32 flags_of_product(raw_t x, raw_t y)
{
    const bool has_nan = (is_special(x) && fraction_of(x)) || (is_special(y) && fraction_of(y));
    const bool has_zero = !(raw_t)(x << 1) || !(raw_t)(y << 1);
    if (has_nan || has_zero) return SAW_NAN;
    return (x ^ y) >> SIGN_BIT(RL_VALUE) ? SAW_MINUS_INFINITY : SAW_PLUS_INFINITY;
}

#endif
