// CUB's DeviceReduce behind a C interface, so that ctypes can call it. nvcc builds it for one set
// of types. As in CUB, a call with no scratch only reports how much it needs.
#include <algorithm>
#include <cub/device/device_reduce.cuh>
#include <cuda/execution.determinism.h>
#include <cuda/execution.require.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace determinism = cuda::execution::determinism;
constexpr int OLDEST_ARCH = std::min({__CUDA_ARCH_LIST__});

// CUB takes a mode only in the calls that allocate for themselves. This memory resource answers
// them with the caller's scratch, so that no allocation is timed. With no scratch it notes the
// size and refuses, which ends the call before any launch.
struct Scratch {
    void *memory;
    size_t *bytes;

    void *allocate_sync(size_t wanted, size_t)
    {
        if (memory && wanted <= *bytes) return memory;
        *bytes = wanted;
        throw std::bad_alloc();
    }
    void *allocate(cuda::stream_ref, size_t wanted, size_t alignment) { return allocate_sync(wanted, alignment); }
    void deallocate_sync(void *, size_t, size_t) noexcept {}
    void deallocate(cuda::stream_ref, void *, size_t, size_t) noexcept {}
    bool operator==(const Scratch &other) const { return memory == other.memory; }
    bool operator!=(const Scratch &other) const { return memory != other.memory; }
};

// 16-bit floats are widened as they are loaded, and not by an operator of ours: CUB keeps its
// tuning, its warp sum and its atomic mode for cuda::std::plus<>.
struct ToFloat {
    template <class Half> __device__ float operator()(Half value) const { return float(value); }
};

template <class Mode, class In, class Out, class Count>
cudaError_t sum(Mode mode, Scratch scratch, const In *x, Count n, Out *total, cudaStream_t stream)
{
    const auto environment = cuda::std::execution::env{
        cuda::execution::require(mode), cuda::stream_ref{stream},
        cuda::std::execution::prop{cuda::mr::get_memory_resource, scratch}};
    cudaError_t status;
    if constexpr (std::is_same_v<Mode, determinism::not_guaranteed_t> && sizeof(Out) == 8 && OLDEST_ARCH < 600)
        status = cudaErrorNotSupported;  // there is no such atomicAdd
    else if constexpr (sizeof(In) == 2)
        status = cub::DeviceReduce::TransformReduce(x, total, n, cuda::std::plus<>{}, ToFloat{}, 0.0f, environment);
    else
        status = cub::DeviceReduce::Sum(x, total, n, environment);
    return !scratch.memory && status == cudaErrorMemoryAllocation ? cudaSuccess : status;
}

#define EXPORT extern "C" __attribute__((visibility("default")))

#define EXPORT_SUM(mode) \
    EXPORT int mode(void *scratch, size_t *bytes, const RL_INPUT *x, int64_t n, RL_TOTAL *total, cudaStream_t stream) \
    { return sum(determinism::mode, {scratch, bytes}, x, RL_LENGTH(n), total, stream); }

// Most of a build goes to reading CUB's headers, so the two modes that add little share one.
#if RL_BINNED
EXPORT_SUM(gpu_to_gpu)
#else
EXPORT_SUM(run_to_run)
EXPORT_SUM(not_guaranteed)
#endif

EXPORT int cub_version() { return CUB_VERSION; }
