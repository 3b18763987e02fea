#include <cub/cub.cuh>
#include <thrust/device_vector.h>

template <int BLOCK_THREADS> __global__ void withCub(const int *in, int *out, int n)
{
    using Reduce = cub::BlockReduce<int, BLOCK_THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    int i = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    int total = Reduce(storage).Sum(i < n ? in[i] : 0);
    if (threadIdx.x == 0) atomicAdd(out, total);
}

int main() { thrust::device_vector<int> v(10, 1); }
