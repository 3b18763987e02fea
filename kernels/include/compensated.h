// A sum and the rounding errors made on the way to it. This file is both CUDA and OpenCL C.
// Compile it without fast-math and without FMA contraction: either one cancels the error terms.
#ifndef RL_COMPENSATED_H
#define RL_COMPENSATED_H

#ifdef __CUDACC__
#define PAIR_FUNCTION __device__ inline
#else
#define PAIR_FUNCTION
#endif

typedef struct { acc_t sum, error; } Pair;

// Knuth's two-sum gives the same error as Neumaier's comparison of magnitudes, with no branch.
PAIR_FUNCTION Pair pair_add(Pair a, Pair b)
{
    const acc_t sum = a.sum + b.sum;
    const acc_t from_b = sum - a.sum;
    const acc_t lost = (a.sum - (sum - from_b)) + (b.sum - from_b);
    const Pair result = {sum, a.error + (b.error + lost)};
    return result;
}

// Once the sum is infinite the error is NaN, and must not spoil it.
PAIR_FUNCTION acc_t pair_value(Pair a) { return a.error == a.error ? a.sum + a.error : a.sum; }

#endif
