// Adding floats of up to 32 bits without rounding, at one floating-point addition each.
//
// Values with nearly the same exponent are small multiples of one unit, and a wider float adds
// many of them exactly. So each thread keeps a few such floats in shared memory, and the top bits
// of a value's exponent choose the bin. There is no atomic and no branch, hence no slow input.
// NaN and the infinities need no care either: they fall in the top bin, and stay there.
//
// Headroom: a bin takes ROOM values, and is then emptied into the block's long total.
//
//     input      bin      exponents   bits that they span   ROOM   bits when full
//     float32    double   16          24 + 15               2^10   49, and 53 for 16 lanes' together
//     bfloat16   float     8           8 + 7                2^9    24
//     float16    float     4          11 + 3                2^10   24
#ifndef RL_EXACT_BINS_CUH
#define RL_EXACT_BINS_CUH

#include "exact_totals.h"
#include "types.cuh"

// In PTX, so that --use_fast_math cannot flush a subnormal.
__device__ inline double widen(float x)
{
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
    return wide;
}
__device__ inline double widen(double x) { return x; }

// A bin holds its values times 2^BIN_SCALE.
#if RL_VALUE == RL_FLOAT32
using bin_t = double;
constexpr int BIN_EXPONENTS = 16, ROOM = 1 << 10, BIN_SCALE = 0;
__device__ inline bin_t plus(bin_t bin, raw_t x) { return bin + widen(__uint_as_float(x)); }
#elif RL_VALUE == RL_BFLOAT16
using bin_t = float;
// Scaled so that the top bin cannot overflow. A float has 16 bits to spare at the bottom.
constexpr int BIN_EXPONENTS = 8, ROOM = 1 << 9, BIN_SCALE = -9;
__device__ inline bin_t plus(bin_t bin, raw_t x)
{
    asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(bin) : "f"(__uint_as_float(u32(x) << 16)), "f"(1.0f / ROOM));
    return bin;
}
#else
using bin_t = float;
constexpr int BIN_EXPONENTS = 4, ROOM = 1 << 10, BIN_SCALE = 0;
__device__ inline bin_t plus(bin_t bin, raw_t x) { return bin + __half2float(__ushort_as_half(x)); }
#endif

constexpr int BINS = (EXPONENT_ONES(RL_VALUE) + 1) / BIN_EXPONENTS;

// A warp's lanes must call `reserve` and `finish` together.
struct BinAdder {
    static constexpr int BYTES_PER_THREAD = BINS * sizeof(bin_t);
    // The block's total is seldom touched, and must be small. Shared memory is taken from the L1
    // cache in steps: three blocks of 512 just fit in 196 KB, and the next step costs 3% of speed.
    static constexpr int COPIES = 1;

    u32 *column;
    bin_t *warp_bins, *my_bins;  // [bin][lane], so that each lane has a bank to itself
    int room = ROOM;

    __device__ explicit BinAdder(u32 *column) : column(column)
    {
        extern __shared__ bin_t block_bins[];
        warp_bins = block_bins + threadIdx.x / 32 * 32 * BINS;
        my_bins = warp_bins + threadIdx.x % 32;
        for (int bin = 0; bin < BINS; bin++) my_bins[32 * bin] = 0;
    }

    __device__ void reserve(int count)
    {
        if (room < count) finish();
        room -= count;
    }

    __device__ void add(raw_t x, raw_t)
    {
        bin_t &bin = my_bins[32 * (exponent_of(x) / BIN_EXPONENTS)];
        bin = plus(bin, x);
    }

    // Empties the warp's bins in 32 jobs, each of which gathers one bin from BINS lanes.
    __device__ void finish()
    {
        const u32 lanes = min(32u, blockDim.x - threadIdx.x / 32 * 32);
        __syncwarp();
        for (u32 job = threadIdx.x % 32; job < 32; job += lanes) {
            const u32 bin = job % BINS;
            double sum = 0;
#pragma unroll 8
            for (u32 k = 0; k < BINS; k++) {
                const u32 lane = job ^ k;  // no two jobs are in one bank at once
                if (lane >= lanes) continue;
                sum += widen(warp_bins[32 * bin + lane]);
                warp_bins[32 * bin + lane] = 0;
            }
            add_to_block(sum, bin);
        }
        __syncwarp();
        room = ROOM;
    }

    __device__ void add_to_block(double sum, u32 bin)
    {
        if (sum == 0) return;
        if (!isfinite(sum)) {
            const u32 flags = sum > 0 ? SAW_PLUS_INFINITY : sum < 0 ? SAW_MINUS_INFINITY : SAW_NAN;
            atomicOr(column + FLAGS_ROW * COPIES, flags);
            return;
        }
        const u32 position = bin ? bin * BIN_EXPONENTS - 1 : 0;  // of the bin's least value
        const double per_unit = __hiloint2double((1023 - UNIT - BIN_SCALE - position) << 20, 0);
        block_add_term(column, COPIES, Term{u64(fabs(sum * per_unit)), 0, position, sum < 0}, 53);
    }
};

#endif
