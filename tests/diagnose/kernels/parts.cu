// Sound programs whose kernels are only a part of the whole, or rely on the host.
__global__ void tiles(const int *x, int *total)
{
    atomicAdd(total, x[blockIdx.x * blockDim.x + threadIdx.x]);
}

void withSecondLaunch(int *total)
{
    int *all;
    cudaMalloc(&all, 1000 * sizeof(int));
    tiles<<<1000 / 64, 64>>>(all, total);
    tiles<<<1, 1000 % 64>>>(all + 960, total);
}

__global__ void wholeBlocks(const int *x, int *total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, x[i]);
}

void withHostLoop(const int *x, int *total, int n)
{
    wholeBlocks<<<n / 100, 100>>>(x, total, n);
    cudaDeviceSynchronize();
    for (int k = n / 100 * 100; k < n; k++) *total += x[k];
}

__global__ void chunk(const int *x, int offset, int *total, int n)
{
    int i = offset + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, x[i]);
}

void inChunks(const int *x, int *total)
{
    for (int k = 0; k < 4; k++) chunk<<<2, 128>>>(x, k * 256, total, 1024);
}

__global__ void pairs(const int *x, int *total, int n)
{
    int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) atomicAdd(total, x[i] + x[i + 1]);
}

int *copy(int n)
{
    int *x;
    cudaMallocManaged(&x, n * sizeof(int));
    for (int i = 0; i < n; i++) x[i] = i < 999;
    return x;
}

void withZeros(int *total) { pairs<<<4, 128>>>(copy(999 + 1), total, 999); }

__global__ void sparseAdd(float *dense, const int *columns, const float *x, int n, int bins)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && columns[i] < bins) dense[columns[i]] += x[i];
}

void withDistinctIndices(float *dense, int *columns, float *x)
{
    sparseAdd<<<40, 128>>>(dense, columns, x, 5000, 6000);
}

__global__ void alive(const int *board, int *count, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int inBlock = __syncthreads_count(i < n && board[i]);
    if (threadIdx.x == 0) atomicAdd(count, inBlock);
}

#ifdef PROGRAM
int main()
{
    int *total;
    cudaMallocManaged(&total, sizeof(int));
    *total = 0;
    PROGRAM(total);
}
#endif
