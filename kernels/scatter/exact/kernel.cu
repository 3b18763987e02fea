// The exact scatter-add, each bin rounded once: the same bits in any order, on any device.
//
// Each value becomes an integer (exact_terms.h), and each bin is a long total in global memory
// (exact_totals.h), laid out [cell][bin]: real data reaches few digits, and only those take up
// the cache. One of two kernels fills the totals, and exact_round rounds them.
//
// exact_scatter_global sends a value straight to its bin, in one 64-bit atomic (two for float64).
// On a uniform index it runs at the speed of a plain float atomicAdd.
//
// exact_scatter_shared is for few bins, where atomics on one address would queue. Each block keeps
// totals of its own in shared memory: up to 32 copies of them, so that lanes keep off each other's
// banks. If not even one copy fits, the bins are cut into slices and a block keeps one slice.
// The input is then read once for each slice, which for a few slices is still the faster way.
//
// Headroom: 2^40 values in a bin, whatever they are. With exact_scatter_global, see exact_scatter.h:
// the host sets the digits `spacing` bits apart, to suit n. Otherwise there are DIGITS, 32 apart.
//
// The host clears `totals`, which is (1 + digits) * bins cells, and `bad_index`. An index outside
// [0, bins) adds nothing and sets `bad_index`. The inputs may start at any element.
//
// Where the bins are too many for a long total each, the values are grouped by bin instead, and go
// through exact_teams.h as rows of one.
#ifdef BLOCK
#include "exact_teams.h"
#else
#include "exact_loads.cuh"
#include "exact_scatter.h"

constexpr int WIDTH = sizeof(raw_t) == 2 ? 8 : 4;

// Calls add(bin, value) for the share of one thread in `threads`.
template <class Add>
__device__ inline void for_my_elements(const value_t *values, const index_t *index, size_t n, size_t bins,
                                       size_t thread, size_t threads, u32 *bad_index, Add add)
{
    const raw_t *x = reinterpret_cast<const raw_t *>(values);
    const size_t head = elements_before_boundary(x, n), vectors = (n - head) / WIDTH;
    bool bad = false;
    const auto add_checked = [&](index_t bin, raw_t value) {
        if (size_t(bin) < bins) add(size_t(bin), value);  // a negative index becomes a huge one
        else bad = true;
    };
    for (size_t v = thread; v < vectors; v += threads) {
        const auto some_values = load_vector<WIDTH>(x + head, v);
        const auto some_bins = load_vector_anywhere<WIDTH>(index + head, v);
#pragma unroll
        for (int k = 0; k < WIDTH; k++) add_checked(some_bins.at[k], some_values.at[k]);
    }
    for (size_t k = thread; k < n - vectors * WIDTH; k += threads) {
        const size_t i = k < head ? k : k + vectors * WIDTH;
        add_checked(index[i], x[i]);
    }
    if (bad) atomicOr(bad_index, 1);
}

// The grid is a multiple of `slices`, and `copies` a power of two. Shared memory is
// ROWS * ceil(bins / slices) * copies words.
__global__ void __launch_bounds__(1024)
exact_scatter_shared(const value_t *x, const index_t *index, size_t n, size_t bins, u32 slices, u32 copies,
                     u64 *totals, u32 *bad_index)
{
    extern __shared__ u32 columns[];  // [row][bin][copy]
    const u32 slice_bins = (u32(bins) + slices - 1) / slices, first_bin = blockIdx.x % slices * slice_bins;
    const u32 stride = slice_bins * copies;
    for (u32 word = threadIdx.x; word < ROWS * stride; word += blockDim.x) columns[word] = 0;
    __syncthreads();

    u32 *my_copy = columns + (threadIdx.x & (copies - 1));
    const size_t thread = size_t(blockIdx.x / slices) * blockDim.x + threadIdx.x;
    for_my_elements(x, index, n, bins, thread, thread_count() / slices, bad_index, [=](u32 bin, raw_t value) {
        if (bin - first_bin < slice_bins) block_add_value(my_copy + (bin - first_bin) * copies, stride, value);
    });
    __syncthreads();

    for (u32 k = threadIdx.x; k < CELLS * slice_bins; k += blockDim.x) {
        const u32 cell = k / slice_bins, bin = k % slice_bins;
        if (first_bin + bin < bins)
            hand_over(columns + bin * copies, stride, copies, threadIdx.x, cell, totals + first_bin + bin, bins);
    }
}
#endif
