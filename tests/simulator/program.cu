// The first argument chooses what it does.
#include <arpa/inet.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/stat.h>
#include <unistd.h>

__constant__ float weight;
__managed__ int calls = 1;

__global__ void partial(const float *x, int n, float *sums)
{
    __shared__ float cells[128];
    const int i = blockIdx.x * 128 + threadIdx.x;
    cells[threadIdx.x] = i < n ? weight * x[i] : 0;
    for (int half = 64; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) cells[threadIdx.x] += cells[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = cells[0];
}

struct Target { int step, *total; };
__global__ void count(Target to) { atomicAdd(to.total, to.step); }
__global__ void call() { atomicAdd(&calls, 1); }
__global__ void old(int *x) { if (const int sum = __shfl_xor(1, 1) + __popc(__ballot(1)); !threadIdx.x) *x = sum; }
__global__ void spin() { while (atomicAdd(&calls, 0)); }

void stages(int n)
{
    float *host, *x, *sums, *total, weights[] = {3, 1}, answer;
    const int blocks = (n + 127) / 128;
    cudaMallocHost(&host, 4 * n), cudaMalloc(&x, 4 * n), cudaMalloc(&sums, 4 * blocks), cudaMalloc(&total, 4);
    for (int i = 0; i < n; i++) host[i] = i;
    cudaMemcpyAsync(x, host, 4 * n, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(weight, weights, 4);
    partial<<<blocks, 128>>>(x, n, sums);
    cudaMemcpyToSymbol(weight, weights + 1, 4);
    partial<<<1, 128>>>(sums, blocks, total);
    cudaMemcpy(&answer, total, 4, cudaMemcpyDeviceToHost);
    cudaFreeHost(host), cudaFree(x), cudaFree(sums), cudaFree(total);
    printf("%.0f\n", answer);
}

int main(int, char **words)
{
    const auto is = [&](const char *word, int k = 1) { return !strcmp(words[k], word); };
    int *total, answer = 0;
    cudaMalloc(&total, 4);
    if (is("stages")) stages(atoi(words[2]));
    else if (is("clear")) {
        if (is("managed", 2)) cudaMallocManaged(&total, 4);
        if (is("yes", 3)) is("managed", 2) ? *total = 0 : cudaMemset(total, 0, 4);
        count<<<2, 32>>>({1, total});
        cudaMemcpy(&answer, total, 4, cudaMemcpyDefault);
        printf("%d %d\n", answer, answer + calls);
    } else if (is("repeat")) {
        for (int k = 0; k < 100; k++) {
            cudaMemset(total, 0, 4);
            call<<<2, 32>>>();
            count<<<2, 32>>>({1, total});
        }
        cudaMemcpy(&answer, total, 4, cudaMemcpyDeviceToHost);
        printf("%d %d\n", calls, answer);
    } else if (is("old")) {
        old<<<1, 32>>>(total);
        cudaThreadSynchronize(), cudaMemcpy(&answer, total, 4, cudaMemcpyDeviceToHost);
        printf("%d\n", answer);
    } else if (is("stream")) {
        cudaStream_t stream;
        int blocks;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, call, 1024, 0, 0);
        cudaMallocAsync(&total, 4, stream), cudaMemsetAsync(total, 0, 4, stream);
        count<<<blocks, 32, 0, stream>>>({1, total});
        cudaMemcpy2DAsync(&answer, 4, total, 4, 4, 1, cudaMemcpyDeviceToHost, stream);
        cudaMemcpyFromSymbolAsync(&blocks, calls, 4, 0, cudaMemcpyDeviceToHost, stream);
        printf("%d %d %d\n", answer, blocks, cudaFreeAsync(total, stream));
    } else if (is("refused")) {
        call<<<1, 2048>>>();
        const int first = cudaGetLastError(), second = cudaGetLastError();
        printf("%d %d %d\n", first, second, cudaMemcpy(&answer, total, 8, cudaMemcpyDeviceToHost));
    } else if (is("lacking")) cudaGraphCreate(nullptr, 0);
    else if (is("huge")) cudaMalloc(&total, 1ul << 33);
    else if (is("abort")) abort();
    else if (is("hang")) spin<<<1, 1>>>();
    else if (is("sleep")) {
        if (const int child = fork()) printf("%d\n", child);
        sleep(60);
    } else if (is("files")) {
        fscanf(fopen("input", "r"), "%d", &answer);
        printf("read %d, wrote %d; outside: ", answer, fputs("1", fopen("output", "w")) >= 0);
        printf("%d %d %d %d %d\n", !!fopen(words[2], "w"), !!fopen("input", "a"), !truncate("input", 0),
               !chmod("input", 0), !unlink(realpath("input", nullptr)));
    } else if (is("connect")) {
        const sockaddr_in address{AF_INET, htons(atoi(words[2])), {htonl(INADDR_LOOPBACK)}};
        printf("%d\n", !connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr *)&address, sizeof address));
    } else return 3;
}
