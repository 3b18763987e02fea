#include <stdio.h>
#include <stdlib.h>

const int N = 50000;
constexpr int THREADS = 128;

__global__ void fill(double *x, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = i;
}

__global__ void partial(const double *x, double *parts, int n)
{
    __shared__ double s[THREADS];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    s[threadIdx.x] = i < n ? x[i] : 0;
    for (int step = THREADS / 2; step; step >>= 1) {
        __syncthreads();
        if (threadIdx.x < step) s[threadIdx.x] += s[threadIdx.x + step];
    }
    if (threadIdx.x == 0) parts[blockIdx.x] = s[0];
}

__global__ void finish(const double *parts, double *total, int count)
{
    double sum = 0;
    for (int k = 0; k < count; k++) sum += parts[k];
    *total = sum;
}

int main(void) /* a comment that starts on a line of host code
                  and ends on the next */
{
    double *x, *parts, *total;
    int blocks = (N + THREADS - 1) / THREADS;
    dim3 grid(blocks), block(THREADS);
    cudaMallocManaged(&x, N * sizeof(double));
    cudaMallocManaged(&parts, blocks * sizeof(double));
    cudaMallocManaged(&total, sizeof(double));
    fill<<<grid, block>>>(x, N);
    partial<<<grid, block>>>(x, parts, N);
    finish<<<1, 1>>>(parts, total, blocks);
    cudaDeviceSynchronize();
    printf("%f\n", *total);
}
