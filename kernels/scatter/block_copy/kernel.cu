// A copy of the bins per block, in shared memory. The host clears the global bins first.
#include "types.cuh"

__global__ void scatter(const value_t *x, const index_t *index, size_t n, size_t bins, acc_t *totals)
{
    extern __shared__ acc_t copy[];
    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x) copy[bin] = ZERO;
    __syncthreads();
    for (size_t i = thread_id(); i < n; i += thread_count()) atomicAdd(&copy[index[i]], acc_t(x[i]));
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x)
        if (copy[bin] != ZERO) atomicAdd(&totals[bin], copy[bin]);
}
