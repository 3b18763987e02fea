// One kernel, launched again on its own partials.
#define N 65536
#define THREADS 256

__global__ void tree(const int *x, int *parts, int n)
{
    __shared__ int s[THREADS];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    s[threadIdx.x] = i < n ? x[i] : 0;
    for (int step = THREADS / 2; step; step >>= 1) {
        __syncthreads();
        if (threadIdx.x < step) s[threadIdx.x] += s[threadIdx.x + step];
    }
    if (threadIdx.x == 0) parts[blockIdx.x] = s[0];
}

void sum(const int *x, int *parts)
{
    int blocks = (N + THREADS - 1) / THREADS;
    tree<<<blocks, THREADS>>>(x, parts, N);
    tree<<<1, THREADS>>>(parts, parts, blocks);
}

int main()
{
    int *x, *parts;
    cudaMallocManaged(&x, N * sizeof(int));
    cudaMalloc(&parts, (N / THREADS + 1) * sizeof(int));
    for (int i = 0; i < N; i++) x[i] = i % 7;
    sum(x, parts);
}
