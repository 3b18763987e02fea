__global__ void each(int *c, const int *a, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] += a[i];
}

__global__ void all(int *r, const int *a, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) *r += a[i];
}

__global__ void count(int *r) { *r += 1; }

int main() { int *r; cudaMalloc(&r, sizeof(int)); cudaMemset(r, 0, sizeof(int)); count<<<1, 32>>>(r); }
