// A reduction at memory speed, in one launch.
//
// Memory answers about 600 ns after it is asked, so streaming 4 TB/s takes some 2.4 MB on the way
// at all times, or 18 KB for each of 132 multiprocessors. 2,048 threads with one 4-byte load each
// have 8 KB. Here each thread asks for 64 bytes before it adds any of them, and a block's
// requests make one unbroken tile, which memory serves a little faster than scattered ones.
// Small inputs are bound by the launch instead, so there is only one: the last block finishes.
//
// The inputs must start on a 16-byte boundary, as cudaMalloc's do.
#include "last_block.cuh"
#include "vectors.cuh"

constexpr int WIDTH = 16 / sizeof(value_t);
#ifndef LOADS
#define LOADS 4  // in flight for each thread
#endif
constexpr int DEPTH = RL_OP == RL_DOT ? LOADS / 2 : LOADS;  // from each input

struct Terms {
    Vector<value_t> x, y;

    __device__ acc_t add_to(acc_t total) const
    {
#pragma unroll
        for (int k = 0; k < WIDTH; k++)
            total += RL_OP == RL_DOT ? acc_t(x.at[k]) * acc_t(y.at[k]) : acc_t(x.at[k]);
        return total;
    }
};

#if RL_OP == RL_DOT
#define LOAD_TERMS(v) Terms{load_vector<WIDTH>(x, v), load_vector<WIDTH>(y, v)}
#else
#define LOAD_TERMS(v) Terms{load_vector<WIDTH>(x, v), {}}
#endif

__global__ void __launch_bounds__(1024)
reduce(INPUTS, size_t n, acc_t *partials, unsigned *ticket, acc_t *total)
{
    const size_t vectors = n / WIDTH, stride = blockDim.x;
    const size_t first = blockIdx.x * stride * DEPTH + threadIdx.x;
    acc_t mine = ZERO;
    for (size_t v = first; v < vectors; v += DEPTH * thread_count()) {
        Terms terms[DEPTH] = {};
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
            if (v + d * stride < vectors) terms[d] = LOAD_TERMS(v + d * stride);
        // Adding this batch on its own keeps the running total's chain of roundings short.
        acc_t batch = ZERO;
#pragma unroll
        for (int d = 0; d < DEPTH; d++) batch = terms[d].add_to(batch);
        mine += batch;
    }
    const size_t leftover = vectors * WIDTH + thread_id();
    if (leftover < n) mine += TERM(leftover);
    finish_in_last_block(block_sum(mine), partials, ticket, total);
}
