// One global atomic per element. The host clears the bins first.
// A float32 atomicAdd on global memory flushes subnormals.
#include "types.cuh"

__global__ void scatter(const value_t *x, const index_t *index, size_t n, acc_t *totals)
{
    const size_t i = thread_id();
    if (i < n) atomicAdd(&totals[index[i]], acc_t(x[i]));
}
