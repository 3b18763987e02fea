// One atomic for each distinct bin in a warp. The host clears the bins first.
#include "types.cuh"

__global__ void scatter(const value_t *x, const index_t *index, size_t n, acc_t *totals)
{
    const size_t i = thread_id();
    const unsigned lane = threadIdx.x % 32;
    // Lanes past the end stay for the shuffles, under a bin number that no element has.
    const index_t bin = i < n ? index[i] : -1;
    const acc_t value = i < n ? acc_t(x[i]) : ZERO;
    const unsigned peers = __match_any_sync(0xffffffff, bin);

    // Each lane collects its peers' values, lowest lane first, until the largest group is done.
    acc_t sum = ZERO;
    for (unsigned left = peers; __any_sync(0xffffffff, left); left &= left - 1) {
        const acc_t theirs = __shfl_sync(0xffffffff, value, __ffs(left) - 1);
        if (left) sum += theirs;
    }
    if (i < n && lane == __ffs(peers) - 1) atomicAdd(&totals[bin], sum);
}
