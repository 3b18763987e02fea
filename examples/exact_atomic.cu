// An exact atomic add in your own kernel, on terms that it computes. See docs/cpp.md.
#include <cstdio>

#include "reducelab.h"

__device__ reducelab::Total<float> total;  // was: __device__ float total;

__global__ void add()
{
    reducelab::atomic_add(&total, float(threadIdx.x));  // was: atomicAdd(&total, ...)
}

__global__ void print() { printf("%.1f\n", reducelab::rounded(&total)); }

int main()
{
    add<<<1000, 1024>>>();
    print<<<1, 1>>>();
    const cudaError_t launched = cudaGetLastError(), status = launched ? launched : cudaDeviceSynchronize();
    if (status) fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
