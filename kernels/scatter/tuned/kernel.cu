// A scatter-add that keeps contention low and loads wide. The host clears the bins first, and the
// inputs must start on a 16-byte boundary.
//
// A float atomic on shared memory is a retry loop, so lanes that meet in one cell pay for each
// other. Each block therefore keeps up to 32 copies of the bins, laid out [bin][copy]: with 32, no
// two lanes of a warp ever share a cell or a bank.
#include "vectors.cuh"

constexpr int WIDTH = sizeof(value_t) == 2 ? 8 : 4;

// Calls add(bin, value) for this thread's share of the input.
template <class Add>
__device__ inline void for_my_elements(const value_t *x, const index_t *index, size_t n, Add add)
{
    const size_t vectors = n / WIDTH;
    for (size_t v = thread_id(); v < vectors; v += thread_count()) {
        const auto values = load_vector<WIDTH>(x, v);
        const auto bins = load_vector<WIDTH>(index, v);
        // Neighbours in one bin, as in sorted input, share an atomic.
        acc_t run = ZERO;
#pragma unroll
        for (int k = 0; k < WIDTH; k++) {
            run += acc_t(values.at[k]);
            if (k == WIDTH - 1 || bins.at[k] != bins.at[(k + 1) % WIDTH]) {
                add(bins.at[k], run);
                run = ZERO;
            }
        }
    }
    const size_t leftover = vectors * WIDTH + thread_id();
    if (leftover < n) add(index[leftover], acc_t(x[leftover]));
}

// `copies` is a power of two.
__global__ void __launch_bounds__(1024)
scatter_shared(const value_t *x, const index_t *index, size_t n, size_t bins, unsigned copies, acc_t *totals)
{
    extern __shared__ acc_t cells[];
    for (unsigned cell = threadIdx.x; cell < bins * copies; cell += blockDim.x) cells[cell] = ZERO;
    __syncthreads();
    acc_t *my_copy = cells + (threadIdx.x & (copies - 1));
    for_my_elements(x, index, n, [=](unsigned bin, acc_t value) { atomicAdd(&my_copy[bin * copies], value); });
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x) {
        acc_t sum = ZERO;
        // Each thread starts at another copy, to keep off its neighbours' banks.
        for (unsigned k = 0; k < copies; k++) sum += cells[bin * copies + ((k + bin) & (copies - 1))];
        if (sum != ZERO) atomicAdd(&totals[bin], sum);
    }
}

__global__ void __launch_bounds__(1024)
scatter_global(const value_t *x, const index_t *index, size_t n, acc_t *totals)
{
    for_my_elements(x, index, n, [=](index_t bin, acc_t value) { atomicAdd(&totals[bin], value); });
}
