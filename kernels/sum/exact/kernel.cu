// The exact sum or dot product, rounded once, in one launch at memory speed.
#include "exact_loads.cuh"
#include "exact_rounding.h"

#ifndef DEPTH
#define DEPTH (4 / FACTORS)
#endif
#ifndef BINNED
#define BINNED (RL_OP == RL_SUM && RL_VALUE != RL_FLOAT64)
#endif
#ifndef REGS
#define REGS 40
#endif
constexpr int WIDTH = 16 / sizeof(raw_t);
constexpr int COPIES = BINNED ? 1 : 32;

#if BINNED
#if RL_VALUE == RL_FLOAT32
using bin_t = double;
constexpr int BIN_EXPONENTS = 16, ROOM = 1 << 10;
__device__ inline bin_t add_scaled(bin_t bin, raw_t x) { return bin + __uint_as_float(x); }
constexpr int SCALE = 0;
#elif RL_VALUE == RL_BFLOAT16
using bin_t = float;
constexpr int BIN_EXPONENTS = 8, ROOM = 1 << 9;
__device__ inline bin_t add_scaled(bin_t bin, raw_t x) { return fmaf(__uint_as_float(u32(x) << 16), 0x1p-9f, bin); }
constexpr int SCALE = -9;
#else
using bin_t = float;
constexpr int BIN_EXPONENTS = 4, ROOM = 1 << 10;
__device__ inline bin_t add_scaled(bin_t bin, raw_t x) { return bin + __half2float(__ushort_as_half(x)); }
constexpr int SCALE = 0;
#endif
constexpr int BINS = (EXPONENT_ONES(RL_VALUE) + 1) / BIN_EXPONENTS;

struct Adder {
    u32 *column;
    bin_t *warp_bins, *bins;
    int room = ROOM;

    __device__ Adder(u32 *column) : column(column)
    {
        extern __shared__ bin_t all_bins[];
        warp_bins = all_bins + threadIdx.x / 32 * 32 * BINS;
        bins = warp_bins + threadIdx.x % 32;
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
        const u32 lanes = min(32, blockDim.x - threadIdx.x / 32 * 32);
        __syncwarp();
        for (u32 job = threadIdx.x % 32; job < 32; job += lanes) {
            const u32 b = job % BINS;
            double sum = 0;
#pragma unroll 8
            for (u32 k = 0; k < BINS; k++) {
                const u32 lane = job ^ k;
                if (lane >= lanes) continue;
                sum += warp_bins[32 * b + lane];
                warp_bins[32 * b + lane] = 0;
            }
            if (!isfinite(sum)) {
                atomicOr(column + FLAGS_ROW * COPIES, sum > 0 ? SAW_PLUS_INFINITY : sum < 0 ? SAW_MINUS_INFINITY : SAW_NAN);
                continue;
            }
            const u32 position = b ? b * BIN_EXPONENTS - 1 : 0;
            const double per_unit = __hiloint2double((1023 - UNIT - SCALE - position) << 20, 0);
            const Term term = {u64(fabs(sum * per_unit)), 0, position, sum < 0};
            block_add_term(column, COPIES, term, 53);
        }
        __syncwarp();
        room = ROOM;
    }
};
#else
struct Adder {
    u32 *column;

    __device__ Adder(u32 *column) : column(column) {}
    __device__ void reserve(int) { __syncwarp(); }
    __device__ void add(raw_t x, raw_t y)
    {
        if (RL_OP == RL_DOT) block_add_product(column, COPIES, x, y);
        else block_add_value(column, COPIES, x);
    }
    __device__ void flush() {}
};
#endif

__device__ inline Vector<raw_t> xload(const raw_t *x, size_t v)
{
    const uint4 *p = reinterpret_cast<const uint4 *>(x) + v;
    uint4 r;
#if LD == 1
    r = __ldg(p);
#elif LD == 2
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "l"(p));
#elif LD == 3
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "l"(p));
#elif LD == 4
    r = __ldcg(p);
#else
    r = __ldcs(p);
#endif
    return reinterpret<Vector<raw_t>>(r);
}

struct Batch {
    Vector<raw_t> x[DEPTH], y[DEPTH];

    __device__ void load(const raw_t *xs, const raw_t *ys, size_t tile)
    {
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            const size_t v = (tile * DEPTH + d) * blockDim.x + threadIdx.x;
            x[d] = xload(xs, v);
            y[d] = RL_OP == RL_DOT ? (size_t(ys) % 16 ? load_vector_anywhere<WIDTH>(ys, v) : xload(ys, v)) : x[d];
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
    adder.reserve((DEPTH + 1) * WIDTH);
    for (size_t k = thread_id(); k < n - body; k += thread_count()) {
        const size_t i = k < head ? k : k + body;
        adder.add(x[i], y[i]);
    }
#if CONTIG
    const size_t share = tiles / gridDim.x, more = tiles % gridDim.x, first = blockIdx.x * share + min(size_t(blockIdx.x), more), end = first + share + (blockIdx.x < more);
    for (size_t tile = first; tile < end; tile++) {
#else
    for (size_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
#endif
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

__global__ void __maxnreg__(REGS) exact_reduce(INPUTS, size_t n, u64 *scratch, result_t *result)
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
#if 1
    for (u32 digit = threadIdx.x; digit < DIGITS; digit += blockDim.x)
        if (const i64 amount = block_digit(columns, COPIES, COPIES, threadIdx.x, digit)) atomicAdd(digit_cell(scratch, 1, digit), amount);
    if (threadIdx.x < COPIES) device_flag(scratch, columns[FLAGS_ROW * COPIES + threadIdx.x]);
#else
    for (u32 cell = threadIdx.x; cell < CELLS; cell += blockDim.x)
        hand_over(columns, COPIES, COPIES, threadIdx.x, cell, scratch, 1);
#endif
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
    if (threadIdx.x == 0) *result = reinterpret<result_t>(round_total(total, 1, DIGITS, 32));
}
