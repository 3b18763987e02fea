// The types of a C kernel, and the one difference between a sum and a dot product.
#ifndef RL_TYPES_H
#define RL_TYPES_H

#include <stdint.h>

#include "choices.h"

// Integers are added as unsigned, because signed overflow is undefined and unsigned wraps.
#if RL_VALUE == RL_FLOAT32
typedef float value_t, acc_t;
#elif RL_VALUE == RL_FLOAT64
typedef double value_t, acc_t;
#elif RL_VALUE == RL_INT32
typedef uint32_t value_t, acc_t;
#elif RL_VALUE == RL_INT64
typedef uint64_t value_t, acc_t;
#endif

#if RL_OP == RL_DOT
#define INPUTS const value_t *x, const value_t *y
#define TERM(i) (x[i] * y[i])
#else
#define INPUTS const value_t *x
#define TERM(i) x[i]
#endif

#endif
