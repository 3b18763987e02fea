// Floats as 64-bit integers on one scale. Integer addition is associative, so atomics on them
// give the same bits in any order. The price is a pass over the data to choose the scale, and
// the loss of whatever lies below the scale's last bit. This file is both CUDA and OpenCL C.
#ifndef RL_FIXED_POINT_H
#define RL_FIXED_POINT_H

#ifdef __CUDACC__
#define FIXED_FUNCTION __device__ inline
typedef long long fixed_t;
#define round_to_fixed llrint
#define leading_zeros __clzll
#define high_word(value) (sizeof(acc_t) == 8 ? __double2hiint(value) : __float_as_int(value))
#else
#define FIXED_FUNCTION
typedef long fixed_t;
#define round_to_fixed convert_long_rte
#define leading_zeros clz
#define high_word(value) (as_bits(value) >> (8 * sizeof(acc_t) - 32))
#endif

#if RL_ACC == RL_FLOAT64
#define EXPONENT_SHIFT 20
#define EXPONENT_BIAS 1023
#else
#define EXPONENT_SHIFT 23
#define EXPONENT_BIAS 127
#endif
#define NOT_FINITE (2 * EXPONENT_BIAS + 1)

FIXED_FUNCTION int exponent_field(acc_t value)
{
    return (high_word(value) & 0x7fffffff) >> EXPONENT_SHIFT;
}

// The power of two that values are multiplied by. Each |value| < 2^(top - bias + 1) and there
// are fewer than 2^width of them, so every total stays within 2^62: overflow cannot happen.
FIXED_FUNCTION int scale_for(int top_exponent, fixed_t n)
{
    const int width = 64 - (int)leading_zeros(n);
    return 62 - width - (top_exponent - EXPONENT_BIAS + 1);
}

FIXED_FUNCTION fixed_t to_fixed(acc_t value, int scale) { return round_to_fixed(ldexp(value, scale)); }

// An infinity or NaN has no fixed-point form, so it makes every result NaN rather than wrong.
FIXED_FUNCTION acc_t from_fixed(fixed_t total, int top_exponent, fixed_t n)
{
    if (top_exponent == NOT_FINITE) return sqrt((acc_t)-1);
    return ldexp((acc_t)total, -scale_for(top_exponent, n));
}

#endif
