#include <cublas_v2.h>
#include <stdio.h>

#define N 100000
#define THREADS_PER_BLOCK 512

__global__ void dotEveryThread(float *a, float *b, float *c)
{
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    float product = i < N ? a[i] * b[i] : 0;
    __syncthreads();
    *c += product;
}

__global__ void dotEveryBlock(float *a, float *b, float *c)
{
    __shared__ float temp[THREADS_PER_BLOCK];
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    temp[threadIdx.x] = i < N ? a[i] * b[i] : 0;
    __syncthreads();
    if (0 == threadIdx.x) {
        float sum = 0;
        for (int k = 0; k < THREADS_PER_BLOCK; k++) sum += temp[k];
        c[0] += sum;
    }
}

int main()
{
    float *a, *b, *c;
    int size = N * sizeof(float);
    cudaMalloc((void **)&a, size);
    cudaMalloc((void **)&b, size);
    cudaMalloc((void **)&c, sizeof(float));
    dotEveryThread<<<N / THREADS_PER_BLOCK, THREADS_PER_BLOCK>>>(a, b, c);
    dotEveryBlock<<<N / THREADS_PER_BLOCK, THREADS_PER_BLOCK>>>(a, b, c);
}
