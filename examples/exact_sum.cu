// The exact sum of float32 values in CUDA. docs/cpp.md says how to build it.
#include <cstdio>
#include <cstdlib>

#include "kernel.cu"  // with no -D flags, a float32 sum

static void check(cudaError_t status)
{
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main()
{
    // Added from left to right in float32, these give 0.
    const float values[] = {0x1p100f, 0x1p-149f, -0x1p100f};
    const size_t n = sizeof values / sizeof *values;

    float *x, *result;
    u64 *scratch;
    check(cudaMalloc(&x, sizeof values));
    check(cudaMalloc(&result, sizeof *result));
    check(cudaMalloc(&scratch, SCRATCH_CELLS * sizeof *scratch));
    check(cudaMemcpy(x, values, sizeof values, cudaMemcpyHostToDevice));
    check(cudaMemset(scratch, 0, SCRATCH_CELLS * sizeof *scratch));  // once: the kernel leaves it zero

    int multiprocessors;
    check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    const int block = 256, grid = 6 * multiprocessors;
    exact_reduce<<<grid, block, dynamic_shared_bytes(block)>>>(x, n, scratch, result);
    check(cudaGetLastError());

    float sum;
    check(cudaMemcpy(&sum, result, sizeof sum, cudaMemcpyDeviceToHost));
    std::printf("%g\n", sum);
    check(cudaFree(x));
    check(cudaFree(result));
    check(cudaFree(scratch));
}
