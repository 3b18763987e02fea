// The second half of sort-then-reduce: `x` and `index` arrive sorted by index, and each block
// finds its bin's stretch by bisection and adds it.
#include "block_sum.cuh"

__device__ size_t first_at_least(const index_t *index, size_t n, size_t bin)
{
    size_t low = 0, high = n;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (size_t(index[middle]) < bin) low = middle + 1;
        else high = middle;
    }
    return low;
}

__global__ void reduce_bins(const value_t *x, const index_t *index, size_t n, acc_t *totals)
{
    const size_t begin = first_at_least(index, n, blockIdx.x);
    const size_t end = first_at_least(index, n, blockIdx.x + 1);
    acc_t mine = ZERO;
    for (size_t i = begin + threadIdx.x; i < end; i += blockDim.x) mine += acc_t(x[i]);
    const acc_t sum = block_sum(mine);
    if (threadIdx.x == 0) totals[blockIdx.x] = sum;
}
