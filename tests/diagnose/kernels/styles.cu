// Sound kernels, each in another style.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdint>
#include <iostream>
#include <vector>

using namespace std;
namespace cg = cooperative_groups;

#define FULL_MASK 0xffffffffu
#define FOR_GRID(i, n) \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)

static vector<float> history;

namespace lab::detail {
template <typename T> __inline__ __device__ T warpSum(T v)
{
    for (int d = warpSize / 2; d > 0; d /= 2) v += __shfl_down_sync(FULL_MASK, v, d);
    return v;
}

template <typename T> __inline__ __device__ T blockSum(T v)
{
    static __shared__ T warps[32];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    v = warpSum(v);
    if (lane == 0) warps[warp] = v;
    __syncthreads();
    v = threadIdx.x < blockDim.x / warpSize ? warps[lane] : 0;
    return warp == 0 ? warpSum(v) : v;
}

__global__ void widening(std::uint64_t count, unsigned long long *total, const uint32_t *__restrict__ v)
{
    unsigned long long mine = 0;
    FOR_GRID(i, count) mine += __ldg(&v[i]);
    mine = blockSum(mine);
    if (!threadIdx.x) atomicAdd(total, mine);
}
}  // namespace lab::detail

__global__ void groups(const float *x, float *total, int n)
{
    auto grid = cg::this_grid();
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    float mine = 0;
    for (int i = grid.thread_rank(); i < n; i += grid.size()) mine += x[i];
    mine = cg::reduce(tile, mine, cg::plus<float>());
    if (tile.thread_rank() == 0) atomicAdd(total, mine);
}

extern "C" __global__ void __launch_bounds__(128) vectors(const float4 *x, float *parts, int n4)
{
    float mine = 0;
    FOR_GRID(i, n4) {
        float4 v = x[i];
        mine += (v.x + v.y) + (v.z + v.w);
    }
    mine = lab::detail::blockSum(mine);
    if (threadIdx.x == 0) parts[blockIdx.x] = mine;
}

__global__ void neighbours(int *data, unsigned n)
{
    int *mine = data + blockIdx.x * blockDim.x;
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (threadIdx.x < s && blockIdx.x * blockDim.x + threadIdx.x + s < n)
            mine[threadIdx.x] += mine[threadIdx.x + s];
        __syncthreads();
    }
}

__device__ unsigned tickets = 0;

__global__ void lastBlock(const float *x, unsigned n, volatile float *result)
{
    __shared__ bool last;
    float mine = 0;
    FOR_GRID(i, n) mine += x[i];
    mine = lab::detail::blockSum(mine);
    if (threadIdx.x == 0) {
        result[blockIdx.x] = mine;
        __threadfence();
        last = atomicAdd(&tickets, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (last && threadIdx.x == 0) {
        float total = 0;
        for (int b = 0; b < gridDim.x; b++) total += result[b];
        result[0] = total;
    }
}

__device__ double grand_total;

__global__ void intoVariable(const double x[], int n)
{
    FOR_GRID(i, n) atomicAdd(&grand_total, x[i]);
}

__global__ void everyoneWrites(const int *x, int *total, int n)
{
    __shared__ int block_total;
    block_total = 0;
    __syncthreads();
    FOR_GRID(i, n) atomicAdd(&block_total, x[i]);
    __syncthreads();
    total[blockIdx.x] = block_total;
}

__global__ void privateBins(const int *bin, const float *w, float *out, int n, int nbins)
{
    extern __shared__ float copy[];
    for (int b = threadIdx.x; b < nbins; b += blockDim.x) copy[b] = 0;
    __syncthreads();
    FOR_GRID(i, n) atomicAdd(&copy[bin[i]], w[i]);
    __syncthreads();
    for (int b = threadIdx.x; b < nbins; b += blockDim.x) atomicAdd(out + b, copy[b]);
}

__global__ void earlyExit(const float *x, float *total, int n)
{
    __shared__ float part;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) part = 0;
    __syncthreads();
    if (i >= n) return;
    atomicAdd(&part, x[i]);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(total, part);
}
