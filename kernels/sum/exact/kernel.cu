// The exact sum or dot product, rounded once, in one launch at memory speed.
#include "exact_loads.cuh"
#include "exact_rounding.h"

#ifndef DEPTH
#define DEPTH (4 / FACTORS)
#endif
#ifndef BINNED
#define BINNED (RL_OP == RL_SUM && RL_VALUE != RL_FLOAT64)
#endif
#ifndef BOUNDS
#define BOUNDS 1024
#define RESIDENT 1
#endif
constexpr int WIDTH = 16 / sizeof(raw_t);
constexpr int COPIES = 32;

#if BINNED
#if RL_VALUE == RL_FLOAT32
using bin_t = double;
constexpr int BIN_EXPONENTS = 16, BIN_PRECISION = 53, ROOM = 1 << 14;
__device__ inline bin_t add_scaled(bin_t bin, raw_t x) { return bin + __uint_as_float(x); }
constexpr int SCALE = 0;
#elif RL_VALUE == RL_BFLOAT16
using bin_t = float;
constexpr int BIN_EXPONENTS = 8, BIN_PRECISION = 24, ROOM = 1 << 9;
__device__ inline bin_t add_scaled(bin_t bin, raw_t x) { return fmaf(__uint_as_float(u32(x) << 16), 0x1p-9f, bin); }
constexpr int SCALE = -9;
#else
using bin_t = float;
constexpr int BIN_EXPONENTS = 4, BIN_PRECISION = 24, ROOM = 1 << 10;
__device__ inline bin_t add_scaled(bin_t bin, raw_t x) { return bin + __half2float(__ushort_as_half(x)); }
constexpr int SCALE = 0;
#endif
constexpr int BINS = (EXPONENT_ONES(RL_VALUE) + 1) / BIN_EXPONENTS;

struct Adder {
    u32 *column;
    bin_t *bins;
    int room = ROOM;

    __device__ Adder(u32 *column) : column(column)
    {
        extern __shared__ bin_t all_bins[];
        bins = all_bins + threadIdx.x / 32 * 32 * BINS + threadIdx.x % 32;
        for (int b = 0; b < BINS; b++) bins[32 * b] = 0;
    }
    __device__ void reserve(int count)
    {
        if (room < count) flush();
        room -= count;
    }
    __device__ void add(raw_t x, raw_t)
    {
        bin_t &bin = bins[32 * (exponent_of(x) / BIN_EXPONENTS)];
        bin = add_scaled(bin, x);
    }
    __device__ void flush()
    {
#pragma unroll 4
        for (u32 b = 0; b < BINS; b++) {
            const bin_t bin = bins[32 * b];
            if (bin == 0) continue;
            bins[32 * b] = 0;
            if (!isfinite(bin)) {
                atomicOr(column + FLAGS_ROW * COPIES, bin > 0 ? SAW_PLUS_INFINITY : bin < 0 ? SAW_MINUS_INFINITY : SAW_NAN);
                continue;
            }
            const u32 position = b * BIN_EXPONENTS;
            const double per_unit = __hiloint2double((1023 - UNIT - SCALE - position) << 20, 0);
            const Term term = {u64(fabs(bin * per_unit)), 0, position, bin < 0};
            u32 *word = first_word(column, COPIES, term);
            if (add_words(word, COPIES, term, SPAN(BIN_PRECISION))) carry_into(word + SPAN(BIN_PRECISION) * COPIES, COPIES);
        }
        room = ROOM;
    }
};
#else
struct Adder {
    u32 *column;

    __device__ Adder(u32 *column) : column(column) {}
    __device__ void reserve(int) {}
    __device__ void add(raw_t x, raw_t y)
    {
        if (RL_OP == RL_DOT) block_add_product(column, COPIES, x, y);
        else block_add_value(column, COPIES, x);
    }
    __device__ void flush() {}
};
#endif

struct Batch {
    Vector<raw_t> x[DEPTH], y[DEPTH];

    __device__ void load(const raw_t *xs, const raw_t *ys, size_t tile)
    {
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const size_t v = (tile * DEPTH + d) * blockDim.x + threadIdx.x;
            x[d] = load_vector<WIDTH>(xs, v);
            y[d] = RL_OP == RL_DOT ? load_vector_anywhere<WIDTH>(ys, v) : x[d];
        }
    }
    __device__ void add_to(Adder &adder) const
    {
#pragma unroll
        for (int d = 0; d < DEPTH; d++)
#pragma unroll
            for (int k = 0; k < WIDTH; k++) adder.add(x[d].at[k], y[d].at[k]);
    }
};

__device__ inline void add_my_share(Adder &adder, const raw_t *x, const raw_t *y, size_t n)
{
    const size_t head = elements_before_boundary(x, n), tile_size = blockDim.x * DEPTH * WIDTH;
    const size_t tiles = (n - head) / tile_size, body = tiles * tile_size;
#if PREFETCH
    Batch next;
    if (blockIdx.x < tiles) next.load(x + head, y + head, blockIdx.x);
#endif
    for (size_t k = thread_id(); k < n - body; k += thread_count()) {
        const size_t i = k < head ? k : k + body;
        adder.reserve(1);
        adder.add(x[i], y[i]);
    }
    for (size_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
#if PREFETCH
        const Batch batch = next;
        if (tile + gridDim.x < tiles) next.load(x + head, y + head, tile + gridDim.x);
        adder.reserve(DEPTH * WIDTH);
#else
        adder.reserve(DEPTH * WIDTH);
        Batch batch;
        batch.load(x + head, y + head, tile);
#endif
        batch.add_to(adder);
    }
    adder.flush();
}

__global__ void __launch_bounds__(BOUNDS, RESIDENT) exact_reduce(INPUTS, size_t n, u64 *scratch, result_t *result)
{
    __shared__ u32 columns[ROWS * COPIES];
    __shared__ u64 total[CELLS];
    for (u32 word = threadIdx.x; word < ROWS * COPIES; word += blockDim.x) columns[word] = 0;
    Adder adder(columns + threadIdx.x % COPIES);
    __syncthreads();
#if RL_OP != RL_DOT
    const value_t *y = x;
#endif
    add_my_share(adder, reinterpret_cast<const raw_t *>(x), reinterpret_cast<const raw_t *>(y), n);
    __syncthreads();
    for (u32 cell = threadIdx.x; cell < CELLS; cell += blockDim.x)
        hand_over(columns, COPIES, COPIES, threadIdx.x, cell, scratch, 1);
    __syncthreads();

    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicInc(reinterpret_cast<u32 *>(scratch + CELLS), gridDim.x - 1) == gridDim.x - 1;
        if (last) __threadfence();
    }
    if (!__syncthreads_or(last)) return;
    for (u32 cell = threadIdx.x; cell < CELLS; cell += blockDim.x) total[cell] = atomicExch(scratch + cell, 0);
    __syncthreads();
    if (threadIdx.x == 0) *result = reinterpret<result_t>(round_total(total, 1));
}
