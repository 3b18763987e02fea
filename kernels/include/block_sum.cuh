// Adding across a warp and across a block, in a fixed order.
#ifndef RL_BLOCK_SUM_CUH
#define RL_BLOCK_SUM_CUH

#include "types.cuh"

// Lane 0 gets the total. All 32 lanes must call.
template <class T> __device__ inline T warp_sum(T value)
{
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_down_sync(0xffffffff, value, distance);
    return value;
}

// Thread 0 gets the total. All threads must call, and the block must be whole warps.
// Put a __syncthreads() between two calls: they share `warp_totals`.
template <class T> __device__ inline T block_sum(T value)
{
    __shared__ T warp_totals[32];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    value = warp_sum(value);
    if (lane == 0) warp_totals[warp] = value;
    __syncthreads();
    if (warp == 0) value = warp_sum(lane < blockDim.x / 32 ? warp_totals[lane] : T(0.0f));
    return value;
}

// One block adds `count` partials in index order. Thread 0 gets the total.
// The loads bypass the L1 cache, which may not have seen what other blocks wrote.
__device__ inline acc_t sum_partials(const acc_t *partials, size_t count)
{
    acc_t mine = ZERO;
#pragma unroll 4
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        mine += reinterpret<acc_t>(reinterpret_cast<const volatile bits_t *>(partials)[i]);
    return block_sum(mine);
}

#endif
