// One global atomic per value, into bins that the host clears first. A warp's lanes take one
// stretch of a row, so they share an index and write to neighbouring cells. The rows of a bin
// arrive in any order. A float32 atomicAdd on global memory flushes subnormals.
#include "types.cuh"

__global__ void add_each(const value_t *x, const index_t *index, size_t n, size_t width, acc_t *totals)
{
    const size_t i = thread_id();
    if (i < n) atomicAdd(&totals[index[i / width] * width + i % width], acc_t(x[i]));
}
