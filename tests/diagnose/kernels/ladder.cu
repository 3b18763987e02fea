// The textbook ladder of block reductions, as a sample program would hold it.
#include <cooperative_groups.h>
#include <stdio.h>
#include "helper_cuda.h"

namespace cg = cooperative_groups;

template <class T> struct SharedMemory {
    __device__ inline operator T *()
    {
        extern __shared__ int raw[];
        return (T *)raw;
    }
};

template <class T> __global__ void reduce0(T *g_in, T *g_out, unsigned int n)
{
    cg::thread_block cta = cg::this_thread_block();
    T *s = SharedMemory<T>();
    unsigned int tid = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
    s[tid] = (i < n) ? g_in[i] : 0;
    cg::sync(cta);
    for (unsigned int step = 1; step < blockDim.x; step *= 2) {
        if ((tid % (2 * step)) == 0) s[tid] += s[tid + step];
        cg::sync(cta);
    }
    if (tid == 0) g_out[blockIdx.x] = s[0];
}

__global__ void reduce1(int *g_in, int *g_out)
{
    extern __shared__ int s[];
    unsigned int tid = threadIdx.x;
    s[tid] = g_in[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    for (unsigned int step = 1; step < blockDim.x; step *= 2) {
        int index = 2 * step * tid;
        if (index < blockDim.x) s[index] += s[index + step];
        __syncthreads();
    }
    if (tid == 0) g_out[blockIdx.x] = s[0];
}

// Two elements a thread, with no length: the grid must be halved.
__global__ void reduce3(int *g_in, int *g_out)
{
    extern __shared__ int s[];
    unsigned int tid = threadIdx.x, i = blockIdx.x * (blockDim.x * 2) + threadIdx.x;
    s[tid] = g_in[i] + g_in[i + blockDim.x];
    __syncthreads();
    for (unsigned int step = blockDim.x / 2; step > 0; step >>= 1) {
        if (tid < step) s[tid] += s[tid + step];
        __syncthreads();
    }
    if (tid == 0) g_out[blockIdx.x] = s[0];
}

__device__ void lastWarp(volatile int *s, int tid)
{
#pragma unroll
    for (int step = 32; step > 0; step >>= 1) {
        s[tid] += s[tid + step];
    }
}

// Counts on a warp running in lockstep, which it has not had to since sm_70.
__global__ void reduce4(const int *g_in, int *g_out, unsigned int n)
{
    extern __shared__ int s[];
    unsigned int tid = threadIdx.x, i = blockIdx.x * (blockDim.x * 2) + threadIdx.x;
    s[tid] = (i < n ? g_in[i] : 0) + (i + blockDim.x < n ? g_in[i + blockDim.x] : 0);
    __syncthreads();
    for (unsigned int step = blockDim.x / 2; step > 32; step >>= 1) {
        if (tid < step) s[tid] += s[tid + step];
        __syncthreads();
    }
    if (tid < 32) lastWarp(s, tid);
    if (tid == 0) g_out[blockIdx.x] = s[0];
}

template <class T, unsigned int blockSize, bool nIsPow2>
__global__ void reduce6(T *g_in, T *g_out, unsigned int n)
{
    cg::thread_block cta = cg::this_thread_block();
    T *s = SharedMemory<T>();
    unsigned int tid = threadIdx.x, i = blockIdx.x * blockSize * 2 + threadIdx.x;
    T mine = 0;
    while (i < n) {
        mine += g_in[i];
        if (nIsPow2 || i + blockSize < n) mine += g_in[i + blockSize];
        i += blockSize * 2 * gridDim.x;
    }
    s[tid] = mine;
    cg::sync(cta);
    if (blockSize >= 512 && tid < 256) s[tid] = mine = mine + s[tid + 256];
    cg::sync(cta);
    if (blockSize >= 256 && tid < 128) s[tid] = mine = mine + s[tid + 128];
    cg::sync(cta);
    if (blockSize >= 128 && tid < 64) s[tid] = mine = mine + s[tid + 64];
    cg::sync(cta);
    cg::thread_block_tile<32> tile = cg::tiled_partition<32>(cta);
    if (cta.thread_rank() < 32) {
        if (blockSize >= 64) mine += s[tid + 32];
        for (int offset = tile.size() / 2; offset > 0; offset /= 2) mine += tile.shfl_down(mine, offset);
    }
    if (cta.thread_rank() == 0) g_out[blockIdx.x] = mine;
}

template <class T> void reduce(int size, int threads, int blocks, T *in, T *out)
{
    dim3 dimBlock(threads, 1, 1), dimGrid(blocks, 1, 1);
    int bytes = (threads <= 32) ? 2 * threads * sizeof(T) : threads * sizeof(T);
    reduce0<T><<<dimGrid, dimBlock, bytes>>>(in, out, size);
    getLastCudaError("reduce");
}

template void reduce<int>(int size, int threads, int blocks, int *in, int *out);
