// CUB's DeviceReduce behind a C interface, so that ctypes can call it. Built by nvcc.
// As in CUB, a call with no scratch only reports how much it needs.
#include <cub/device/device_reduce.cuh>
#include <cuda/execution.determinism.h>
#include <cuda/execution.require.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct AddAsFloat {
    template <class A, class B> __device__ float operator()(A a, B b) const { return float(a) + float(b); }
};

template <class In, class Out, class Count>
cudaError_t sum_counted(void *scratch, size_t *bytes, const In *x, Count n, Out *total, cudaStream_t stream)
{
    if constexpr (sizeof(In) == 2)
        return cub::DeviceReduce::Reduce(scratch, *bytes, x, total, n, AddAsFloat{}, 0.0f, stream);
    else
        return cub::DeviceReduce::Sum(scratch, *bytes, x, total, n, stream);
}

// CUB indexes in the type of the length, so it gets the faster 32-bit one whenever that fits.
template <class In, class Out>
cudaError_t sum(void *scratch, size_t *bytes, const In *x, int64_t n, Out *total, cudaStream_t stream)
{
    return n <= INT_MAX ? sum_counted(scratch, bytes, x, int(n), total, stream)
                        : sum_counted(scratch, bytes, x, n, total, stream);
}

template <class In, class Out>
cudaError_t reproducible_sum(void *scratch, size_t *bytes, const In *x, int64_t n, Out *total,
                             cudaStream_t stream)
{
    if (!scratch) {
        // This mode allocates from the stream's pool. Stop the pool from handing its memory back
        // at every synchronisation, or each call would be timed with a fresh allocation.
        int device;
        cudaMemPool_t pool;
        uint64_t keep = UINT64_MAX;
        *bytes = 1;
        cudaGetDevice(&device);
        cudaDeviceGetDefaultMemPool(&pool, device);
        return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep);
    }
    const auto mode = cuda::execution::require(cuda::execution::determinism::gpu_to_gpu);
    const auto environment = cuda::std::execution::env{mode, cuda::stream_ref{stream}};
    return n <= INT_MAX ? cub::DeviceReduce::Sum(x, total, int(n), environment)
                        : cub::DeviceReduce::Sum(x, total, n, environment);
}

#define EXPORT(name, function, In, Out)                                                     \
    extern "C" int name(void *scratch, size_t *bytes, const In *x, int64_t n, Out *total,   \
                        cudaStream_t stream)                                                \
    {                                                                                       \
        return function(scratch, bytes, x, n, total, stream);                               \
    }

// The file is compiled once for each part, side by side, which is several times quicker.
#if PART == 0
EXPORT(cub_float16, sum, __half, float)
EXPORT(cub_bfloat16, sum, __nv_bfloat16, float)
#elif PART == 1
EXPORT(cub_float32, sum, float, float)
EXPORT(cub_float64, sum, double, double)
#elif PART == 2
EXPORT(cub_int32, sum, int32_t, int32_t)
EXPORT(cub_int64, sum, int64_t, int64_t)
extern "C" int cub_version() { return CUB_VERSION; }
#elif PART == 3
EXPORT(cub_reproducible_float32, reproducible_sum, float, float)
#else
EXPORT(cub_reproducible_float64, reproducible_sum, double, double)
#endif
