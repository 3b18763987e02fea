// An exact atomic add: one term, from any thread, to a long total in global memory. For CUDA,
// OpenCL and C.
//
// A value of up to 32 bits costs one 64-bit atomic, and a float64 two. Each waits for its answer and
// carries if it must (exact_totals.h), so nobody need know how many terms there will be.
//
// Atomics on one address queue. So in CUDA, lanes that add to the same total as the first of their
// warp pool their terms, and send one atomic for each digit. Finding none costs a shuffle and a vote.
#ifndef RL_EXACT_ATOMIC_H
#define RL_EXACT_ATOMIC_H

#include "exact_totals.h"

// In a block of any shape.
#ifdef __OPENCL_VERSION__
#define FLAT_THREAD (u32)(get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2)))
#define FLAT_BLOCK_SIZE (u32)(get_local_size(0) * get_local_size(1) * get_local_size(2))
#else
#define FLAT_THREAD (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))
#define FLAT_BLOCK_SIZE (blockDim.x * blockDim.y * blockDim.z)
#endif

// What a term adds to the cell of a digit, and to the next. Each is under 2^55.
typedef struct {
    i64 low, high;
    u32 digit;
} Amounts;

// For a term of at most `bits` bits, which are at most 53.
EXACT_FUNCTION Amounts amounts_of(Term term, int bits)
{
    const i64 sign = -(i64)term.negative;
    const u64 low = bits <= 24 ? term.low << term.position % 32 : word_of(term, 0);
    const u64 high = bits <= 24 ? 0 : term.low >> (32 - term.position % 32);
    const Amounts amounts = {((i64)low ^ sign) - sign, ((i64)high ^ sign) - sign, term.position / 32};
    return amounts;
}

EXACT_FUNCTION void add_amounts(IN_DEVICE u64 *column, u64 stride, Amounts amounts)
{
    device_add(column, stride, amounts.digit, amounts.low);
    device_add(column, stride, amounts.digit + 1, amounts.high);
}

#ifdef __CUDACC__
// Whichever lanes happen to be here together take part.
EXACT_FUNCTION void pool_amounts(const u64 *column, Amounts *mine)
{
    const u32 here = __activemask();
    u32 left = __ballot_sync(here, __shfl_sync(here, (u64)column, __ffs(here) - 1) == (u64)column);
    if (!(left & (left - 1))) return;
    const u32 me = 1u << FLAT_THREAD % 32;
    const Amounts own = *mine;
    do {
        const u32 leader = left & (0 - left), digit = __shfl_sync(here, own.digit, __ffs(left) - 1);
        const u32 peers = __ballot_sync(here, own.digit == digit) & left;
        i64 low = 0, high = 0;
        for (u32 rest = peers; rest; rest &= rest - 1) {
            low += __shfl_sync(here, own.low, __ffs(rest) - 1);
            if (TERM_BITS > 24) high += __shfl_sync(here, own.high, __ffs(rest) - 1);
        }
        if (peers & me) mine->low = me == leader ? low : 0, mine->high = me == leader ? high : 0;
        left &= ~peers;
    } while (left & (left - 1));
}
#endif

EXACT_FUNCTION void device_add_value(IN_DEVICE u64 *column, u64 stride, raw_t x)
{
    if (is_special(x)) device_flag(column, flags_of(x));
    Amounts amounts = amounts_of(term_of(x), TERM_BITS);
#ifdef __CUDACC__
    pool_amounts(column, &amounts);
#endif
    add_amounts(column, stride, amounts);
}

#endif
