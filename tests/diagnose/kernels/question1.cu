#include <iostream>

__global__ void addIndex(float *total)
{
    atomicAdd_system(total, (float)threadIdx.x);
}

int main()
{
    float *total;
    cudaMallocManaged(&total, sizeof(float));
    *total = 0;
    addIndex<<<1000, 1024>>>(total);
    cudaDeviceSynchronize();
    std::cout << *total << std::endl;
}
