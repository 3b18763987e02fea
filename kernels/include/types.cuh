// The types of a CUDA kernel, and the one difference between a sum and a dot product.
#ifndef RL_TYPES_CUH
#define RL_TYPES_CUH

#include "choices.h"
#if RL_USES(RL_FLOAT16)
#include <cuda_fp16.h>
#endif
#if RL_USES(RL_BFLOAT16)
#include <cuda_bf16.h>
#endif

// Integers are added as unsigned, because signed overflow is undefined and unsigned wraps.
template <int CHOICE> struct Type;
#if RL_USES(RL_FLOAT16)
template <> struct Type<RL_FLOAT16> { using stored = __half; using added = __half; using bits = unsigned short; };
#endif
#if RL_USES(RL_BFLOAT16)
template <> struct Type<RL_BFLOAT16> { using stored = __nv_bfloat16; using added = __nv_bfloat16; using bits = unsigned short; };
#endif
template <> struct Type<RL_FLOAT32> { using stored = float; using added = float; using bits = unsigned; };
template <> struct Type<RL_FLOAT64> { using stored = double; using added = double; using bits = unsigned long long; };
template <> struct Type<RL_INT32> { using stored = int; using added = unsigned; using bits = unsigned; };
template <> struct Type<RL_INT64> { using stored = long long; using added = unsigned long long; using bits = unsigned long long; };

using value_t = Type<RL_VALUE>::stored;
using acc_t = Type<RL_ACC>::added;
using bits_t = Type<RL_ACC>::bits;  // an integer of the accumulator's size
using result_t = Type<RL_RESULT>::stored;
using index_t = Type<RL_INDEX>::stored;

#define ZERO acc_t(0.0f)

#if RL_OP == RL_DOT
#define INPUTS const value_t *__restrict__ x, const value_t *__restrict__ y
#define TERM(i) (acc_t(x[i]) * acc_t(y[i]))
#else
#define INPUTS const value_t *__restrict__ x
#define TERM(i) acc_t(x[i])
#endif

// In 64 bits: blockIdx.x * blockDim.x overflows an int at 2^31 elements.
__device__ inline size_t thread_id() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline size_t thread_count() { return size_t(gridDim.x) * blockDim.x; }

// The same bits as another type.
template <class To, class From> __device__ inline To reinterpret(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

#endif
