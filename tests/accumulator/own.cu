// A user's file: four dtypes side by side, among names that the header's sources also use.
#define ROWS 3
#define CELLS 5
#define BLOCK 1
#define RL_VALUE 9
typedef char u64;
struct Term;

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "reducelab.h"

static_assert(ROWS == 3 && CELLS == 5, "the header leaves these alone");
#if defined(DIGITS) || defined(UNIT) || defined(THREAD) || defined(RL_OP)
#error the header leaks a macro
#endif

using namespace reducelab;

static_assert(sizeof(Total<__half>) == 32 && sizeof(BlockTotal<__half>) == 936, "as in docs/cpp.md");
static_assert(sizeof(Total<float>) == 88 && sizeof(BlockTotal<float>) == 2784, "as in docs/cpp.md");
static_assert(sizeof(Total<double>) == 544 && sizeof(BlockTotal<double>) == 4872, "as in docs/cpp.md");

__device__ size_t thread() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * size_t(blockIdx.x)); }

#define KERNELS(T, name)                                                                              \
    __global__ void scatter_##name(const T *x, const int *index, size_t n, size_t bins, Totals<T> *totals) \
    {                                                                                                 \
        if (thread() < n && index[thread()] >= 0) atomic_add(totals, bins, index[thread()], x[thread()]); \
    }                                                                                                 \
    __global__ void round_##name(const Totals<T> *totals, size_t bins, T *out)                        \
    {                                                                                                 \
        if (thread() < bins) out[thread()] = rounded(totals, bins, thread());                         \
    }                                                                                                 \
    __global__ void blocks_##name(const T *x, T *sums, Total<T> *pair, Totals<T> *rows)               \
    {                                                                                                 \
        block_sum(x[0]);                                                                              \
        sums[thread()] = block_sum(x[thread()]);                                                      \
        atomic_add(pair, x[thread()]);                                                                \
        __shared__ BlockTotal<T> block;                                                               \
        block.clear();                                                                                \
        block.add(x[thread()]);                                                                       \
        block.add_to(pair + 1);                                                                       \
        block.add_to(rows, gridDim.x, blockIdx.x);                                                    \
    }                                                                                                 \
    __global__ void round_pair_##name(const Total<T> *pair, T *out) { out[thread()] = rounded(pair + thread()); }

KERNELS(__half, float16)
KERNELS(__nv_bfloat16, bfloat16)
KERNELS(float, float32)
KERNELS(double, float64)
