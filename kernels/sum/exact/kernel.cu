// The exact sum or dot product, rounded once: the same bits in any order, on any device.
//
// A reduction waits on memory. At 4.5 TB/s each multiprocessor has time for some 28 instructions
// for each float32 that it reads, so the work that makes the sum exact can hide behind the loads.
// There is one launch, in three phases:
//
//  1. Each block adds its share to a long integer in shared memory (exact_totals.h). A float64 or
//     a product goes there directly. A sum of narrower floats has too little
//     time for that, and gathers them in floating-point bins first (exact_bins.cuh).
//  2. Blocks add their totals to the device's, with integer atomics, whose order cannot matter.
//  3. The last block to arrive rounds that total (exact_rounding.h), and leaves it zero.
//
// Headroom: 2^40 terms, whatever their values.
//
// Launch from 1 to 2^26 blocks of any size, with dynamic_shared_bytes(block) of shared memory.
// `scratch` is SCRATCH_CELLS cells of zero, and is left zero. The inputs may start at any element.
// With RUNNING_TOTAL there is no phase 3: `scratch` is a total that lasts, and `result` is unused.
//
// A mean, a view with gaps, a 16-bit dot product and a very short input go through exact_teams.h
// instead, as does a sum along an axis. Its launches define BLOCK.
#ifdef BLOCK
#include "exact_teams.h"
#else
#include "exact_loads.cuh"
#include "exact_rounding.h"
#include "exact_threads.h"

#if RL_OP == RL_SUM && RL_VALUE != RL_FLOAT64
#include "exact_bins.cuh"
using Adder = BinAdder;
#define REGISTERS 40  // for 1,536 threads on a multiprocessor, all that have room for their bins
constexpr int DEPTH = 4;  // loads in flight from each input
#else
struct Adder {
    static constexpr int BYTES_PER_THREAD = 0;
    static constexpr int COPIES = 32;  // of the block's total, so that each lane has a bank to itself
    u32 *column;

    // A lane that falls behind in a long carry must not leave its warp split for good.
    __device__ void reserve(int) { __syncwarp(); }
    __device__ void add(raw_t x, raw_t y)
    {
        if (RL_OP == RL_DOT) block_add_product(column, COPIES, x, y);
        else block_add_value(column, COPIES, x);
    }
    __device__ void finish() {}
};
#define REGISTERS 32  // for 2,048 threads, to hide each one's chain of atomics
constexpr int DEPTH = 2 / FACTORS;
#endif

constexpr int WIDTH = 16 / sizeof(raw_t);

// For the host.
#define SCRATCH_CELLS (CELLS + 1)  // the device's total, and a count of finished blocks
#define dynamic_shared_bytes(block) (((block) + 31) / 32 * 32 * Adder::BYTES_PER_THREAD)

// A tile is DEPTH vectors for each thread of a block. A sum ignores `y`.
__device__ inline void add_my_share(Adder &adder, const raw_t *x, const raw_t *y, size_t n)
{
    const size_t head = elements_before_boundary(x, n), tile_size = blockDim.x * DEPTH * WIDTH;
    const size_t tiles = (n - head) / tile_size, body = tiles * tile_size;

    adder.reserve((DEPTH + 1) * WIDTH);  // the most that lies before and after the tiles
    for (size_t k = thread_id(); k < n - body; k += thread_count()) {
        const size_t i = k < head ? k : k + body;
        adder.add(x[i], y[i]);
    }
    for (size_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        adder.reserve(DEPTH * WIDTH);
        Vector<raw_t> xs[DEPTH], ys[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const size_t v = (tile * DEPTH + d) * blockDim.x + threadIdx.x;
            xs[d] = load_vector<WIDTH>(x + head, v);
            ys[d] = RL_OP == RL_DOT ? load_vector_anywhere<WIDTH>(y + head, v) : xs[d];
        }
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
#pragma unroll
            for (int k = 0; k < WIDTH; k++) adder.add(xs[d].at[k], ys[d].at[k]);
    }
    adder.finish();
}

__global__ void __maxnreg__(REGISTERS) exact_reduce(INPUTS, size_t n, u64 *scratch, result_t *result)
{
    constexpr int COPIES = Adder::COPIES;
    __shared__ u32 columns[ROWS * COPIES];
    for (u32 word = threadIdx.x; word < ROWS * COPIES; word += blockDim.x) columns[word] = 0;
    Adder adder{columns + threadIdx.x % COPIES};
    __syncthreads();
#if RL_OP != RL_DOT
    const value_t *y = x;
#endif
    add_my_share(adder, reinterpret_cast<const raw_t *>(x), reinterpret_cast<const raw_t *>(y), n);
    __syncthreads();

#if RUNNING_TOTAL
    for (u32 cell = threadIdx.x; cell < CELLS; cell += blockDim.x) hand_over(columns, COPIES, COPIES, threadIdx.x, cell, scratch, 1);
#else
    // A block adds less than 2^37 to a cell, so 2^26 cannot wrap it, and none waits to find out.
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += blockDim.x)
        if (const i64 amount = block_digit(columns, COPIES, COPIES, threadIdx.x, digit))
            atomicAdd(digit_cell(scratch, 1, digit), u64(amount));
    if (threadIdx.x < COPIES) device_flag(scratch, columns[FLAGS_ROW * COPIES + threadIdx.x]);
    if (!arrive_last(reinterpret_cast<u32 *>(scratch + CELLS), gridDim.x)) return;

    __shared__ u64 total[CELLS + 1];  // one spare, as the compiler reads cells in pairs
    for (u32 cell = threadIdx.x; cell < CELLS; cell += blockDim.x) total[cell] = atomicExch(scratch + cell, 0);
    __syncthreads();
    if (threadIdx.x == 0) *result = reinterpret<result_t>(round_total(total, 1, DIGITS, 32, n));
#endif
}
#endif
